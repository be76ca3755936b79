"""A task's whole submission."""

import threading
from collections.abc import Callable
from functools import cache, partial
from importlib import resources

import jinja2

from ...tasks.loading import declared_shapes
from ...tasks.task import Task
from .compilation import Compilation, NamedKernel
from .python_source import Forward, kept_of_task
from .tracer import Untraceable
from .tracing import operator_name, trace
from .tuning import Tuning

# A build's time grows with them.
_MOST_KERNELS = 48
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FunctionLoader(lambda name: _asset(name)),
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
# A trace patches nn.Module and torch's factories.
_TRACING = threading.Lock()


def writer_for(
    task: Task, precision: str, policy: str, is_plain: bool = False
) -> Callable[[Tuning], str]:
    """What it returns raises `Untraceable` if there is nothing to write."""
    # A shape that is drawn may be of any size.
    kernel_text = partial(_kernel_text, has_shapes=declared_shapes(task) is not None)

    @cache
    def compiled(products: str) -> Compilation:
        with _TRACING:
            traced = trace(task, precision)
        try:
            compilation = Compilation(
                traced, products, is_plain, partial(kernel_text, tuning=Tuning())
            )
        except RecursionError:
            raise Untraceable("it has too long a chain of operators") from None
        if not compilation.does_work:
            if products != "own":
                return compiled("own")
            raise Untraceable("it has no operator that a kernel can be written for")
        if len(compilation.kernels) > _MOST_KERNELS:
            raise Untraceable(f"it would take more than {_MOST_KERNELS} kernels")
        if policy == "strict" and compilation.kept:
            name = operator_name(compilation.kept[0]) or compilation.kept[0].name
            raise Untraceable(f"{name} would stay in PyTorch, which the strict policy forbids")
        return compilation

    def write(tuning: Tuning) -> str:
        compilation = compiled("own" if policy == "strict" else tuning.products)
        with _TRACING:  # It looks functions up in torch.
            forward = Forward(compilation.traced, compilation.steps)
        imports, definitions = kept_of_task(task.source)
        kernels = [kernel_text(kernel, tuning) for kernel in compilation.kernels]
        headers = _headers(compilation, "".join(kernels))
        constants = {
            "kThreads": tuning.threads,
            "kPackWidth": tuning.pack_width,
            "kPacksPerThread": tuning.packs_per_thread,
            "kUnroll": tuning.unroll,
        }
        return _TEMPLATES.get_template("submission.py.j2").render(
            imports=dict.fromkeys([*imports, *forward.imports]),
            headers=headers,
            constants={k: v for k, v in constants.items() if k in "".join([headers, *kernels])},
            kernels=kernels,
            functions=[(kernel.name, _parameters(kernel)) for kernel in compilation.kernels],
            definitions=definitions,
            arguments=forward.arguments,
            training=compilation.traced.training,
            forward=forward.lines,
        )

    return write


def _headers(compilation: Compilation, kernels: str) -> str:
    kinds = {kernel.layout.kind for kernel in compilation.kernels if not kernel.layout.is_plain}
    wanted = {
        "packs.h": bool(kinds),
        "reducers.h": bool(kinds - {"map"}) or any(word in kernels for word in (".add(", "alone<")),
        "teams.h": "team" in kinds,
        "tiles.h": "tile" in kinds,
    }
    return "\n".join(_asset(name) for name, is_wanted in wanted.items() if is_wanted)


def _parameters(kernel: NamedKernel) -> list[str]:
    interface = kernel.layout.interface
    tensors = [f"torch::Tensor {name}" for name in interface.operands.values()]
    return tensors + [f"double {name}" for name in interface.numbers.values()]


def _kernel_text(kernel: NamedKernel, tuning: Tuning, has_shapes: bool) -> str:
    layout, parameters = kernel.layout, _parameters(kernel)
    is_wide = has_shapes or layout.is_plain or layout.interface.is_wide
    return _TEMPLATES.get_template("plain.hip.j2" if layout.is_plain else "kernel.hip.j2").render(
        k=layout,
        name=kernel.name,
        summary=kernel.summary,
        tuning=tuning,
        index_type="int64_t" if is_wide else "int32_t",
        parameters=parameters,
        arguments=[parameter.split()[-1] for parameter in parameters],
    )


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath("templates", name).read_text("utf-8")
