"""A task's signature as C++: the function that a bare HIP file has to bind."""

import re

from .signature import TENSOR, TENSORS, CallValue, ForwardCall

_TYPES = {
    TENSOR: "torch::Tensor",
    TENSORS: "std::vector<torch::Tensor>",
    "bool": "bool",
    "int": "int64_t",
    "float": "double",
    "str": "std::string",
}
# Good names in Python that C++ keeps for itself, or that a starter uses.
_TAKEN = frozenset(
    {"auto", "bool", "case", "char", "const", "default", "delete", "do", "double", "float", "int"}
    | {"long", "new", "operator", "short", "signed", "switch", "template", "this", "union", "void"}
    | {"run", "kernel", "count", "output", "torch", "at", "std", "index"}
)


def cpp_names(values: list[CallValue]) -> list[str]:
    names: list[str] = []
    for value in values:
        name = re.sub(r"\W|^(?=\d)", "_", value.name, flags=re.ASCII)
        while name in _TAKEN or name in names or re.fullmatch(r"output_\d+", name):
            name += "_"
        names.append(name)
    return names


def declaration(call: ForwardCall, filled: int | None = None) -> str:
    """With `filled`, it gets that many of its outputs as arguments, and returns nothing."""
    values = [*call.arguments, *call.outputs[: filled or 0]]
    types = (_TYPES.get(value.kind, "py::object") for value in values)
    names = cpp_names(call.arguments) + [value.name for value in values[len(call.arguments) :]]
    parameters = list(map(" ".join, zip(types, names, strict=True)))
    is_void = filled is not None or not (call.outputs or call.depends_on_values)
    start = f"{'void' if is_void else _TYPES[TENSORS if call.outputs[1:] else TENSOR]} run("
    if len(whole := f"{start}{', '.join(parameters)})") <= 96:
        return whole
    return start + ",".join(f"\n    {parameter}" for parameter in parameters) + ")"
