"""What `show` and `new` add under the setting `backward`."""

import textwrap
from typing import Any

from ..errors import UsageError
from .cpp_signature import cpp_names, declaration
from .signature import TENSOR, TENSORS, CallValue, ForwardCall

_DIFFERENTIABLE = ("float16", "bfloat16", "float32", "float64")


def backward_sentences(call: ForwardCall) -> list[str]:
    sources = [value.name for value in call.arguments if _has_gradient(value)]
    if not (sources and (_upstream(call) or call.depends_on_values)):
        return ["It has no backward pass, so --kb-backward cannot judge it."]
    return [
        "Under --kb-backward, a ModelNew calls its kernels in a torch.autograd.Function, whose "
        "backward launches kernels too. A bare .hip file also binds this function, which returns "
        f"the gradients of {', '.join(sources)}:",
        textwrap.indent(f"{_backward_declaration(call)};", "    "),
    ]


def backward_values(task_id: str, call: ForwardCall) -> dict[str, Any]:
    """For a starter's templates."""
    named = zip(cpp_names(call.arguments), call.arguments, strict=True)
    sources = {index: name for index, (name, value) in enumerate(named) if _has_gradient(value)}
    if not (sources and _upstream(call)) or any(each.kind == TENSORS for each in call.arguments):
        raise UsageError(
            f"no starter with a backward pass fits {task_id}. It needs a floating-point output, "
            "and inputs that are no lists. Leave out --backward, or start from examples/backward."
        )
    return {
        "declaration": _backward_declaration(call),
        "sources": sources,
        "upstream": _upstream(call),
        "output_count": len(call.outputs),
        "argument_count": len(call.arguments),
    }


def _has_gradient(value: CallValue) -> bool:
    return value.kind in (TENSOR, TENSORS) and value.dtype in _DIFFERENTIABLE


def _upstream(call: ForwardCall) -> list[int]:
    return [index for index, value in enumerate(call.outputs) if _has_gradient(value)]


def _backward_declaration(call: ForwardCall) -> str:
    numbers = _upstream(call)
    names = [f"upstream_{number}" for number in numbers] if numbers[1:] else ["upstream"]
    forwards = " ".join(declaration(call).partition("(")[2].split()).removesuffix(")").split(", ")
    parameters = [*(f"torch::Tensor {name}" for name in names), *forwards]
    return "std::vector<torch::Tensor> backward(\n    " + ",\n    ".join(parameters) + ")"
