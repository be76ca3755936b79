"""One operator of the graph as a value, with the types and the shape that PyTorch gave it."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .indexing import ONE, Unfusable
from .lowerings.convolutions import CONVOLUTIONS
from .lowerings.elementwise import EXACT, FORMULAS
from .lowerings.losses import LOSSES
from .lowerings.norms import NORMS
from .lowerings.pools import POOLS
from .lowerings.products import PRODUCTS
from .lowerings.rearranging import REARRANGING
from .lowerings.reductions import REDUCTIONS
from .tracing import extents_of
from .values import Formula, Value, View, formula

FLOATS = {torch.float32: "float", torch.float16: "at::Half", torch.bfloat16: "at::BFloat16"}
CTYPES = FLOATS | {torch.bool: "bool", torch.uint8: "uint8_t"}
CTYPES |= {getattr(torch, f"int{bits}"): f"int{bits}_t" for bits in (8, 16, 32, 64)}

OPERATORS: dict[str, Callable[..., object]] = {
    **(EXACT | FORMULAS | REARRANGING),
    **(REDUCTIONS | NORMS | LOSSES | POOLS | PRODUCTS | CONVOLUTIONS),
}
_ON_BOOLEANS = {"and": "logical_and", "or": "logical_or", "invert": "logical_not"}
# A kernel computes in float32 whatever they say, and the result's type is known.
_IGNORED = ("inplace", "dtype", "memory_format")
# What an operator's function raises for arguments that it does not know.
_UNKNOWN_FORM = (TypeError, KeyError, AttributeError, IndexError, ValueError)


def apply(name: str, arguments: Sequence[Any], named: dict[str, Any], example: Any) -> object:
    """The arguments hold values in the place of tensors. Raises `Unfusable` for any other form."""
    dtype = getattr(example, "dtype", None)
    name = _ON_BOOLEANS.get(name, name) if dtype == torch.bool else name
    named = {key: v for key, v in named.items() if v is not None and key not in _IGNORED}
    tensors = [v for v in (*arguments, *named.values()) if isinstance(v, Value)]
    is_float = [tensor.ctype in FLOATS.values() for tensor in tensors]
    if name in EXACT:
        if not any(is_float):
            arguments = [Formula((), (), str(a)) if type(a) is int else a for a in arguments]
    elif name in FORMULAS and dtype in FLOATS:
        arguments = [formula("float({0})", a) if _is_integer(a) else a for a in arguments]
    elif name not in REARRANGING and not (
        all(is_float[:1]) and _gives_floats_or_places(name, dtype)
    ):
        raise Unfusable
    try:
        return OPERATORS[name](*arguments, **named)
    except _UNKNOWN_FORM:
        raise Unfusable from None


def _gives_floats_or_places(name: str, dtype: torch.dtype | None) -> bool:
    return dtype in FLOATS or dtype is None or name.startswith("arg")


def _is_integer(argument: object) -> bool:
    return isinstance(argument, Value) and argument.ctype not in FLOATS.values()


def typed(name: str, value: object, examples: Sequence[Any], computes: bool) -> Value:
    """A value of its own for a node's result, so that it can be stored as PyTorch would."""
    dtype = getattr(examples[0], "dtype", None)
    if not isinstance(value, Value) or dtype not in CTYPES:
        raise Unfusable
    _require_shape(value, examples)
    ctype, is_float = CTYPES[dtype], dtype in FLOATS
    if name in REARRANGING and not computes:
        if value.ctype == ctype:
            return View(value.shape, (value,), lambda index: index, ctype=ctype)
        if is_float:
            return formula(f"float({ctype}({{0}}))", value, ctype=ctype)
    # These would pass through a float, or be rounded to an integer.
    if name in REARRANGING and not is_float and dtype != torch.bool:
        raise Unfusable
    return formula("{0}" if is_float else f"{ctype}({{0}})", value, ctype=ctype)


def _require_shape(value: Value, examples: Sequence[torch.Tensor]) -> None:
    if {example.dim() for example in examples} != {len(value.shape)}:
        raise Unfusable
    for length, extent in zip(value.shape, extents_of(examples), strict=True):
        is_same = extent == tuple(map(length.at_size, range(len(extent))))
        if not is_same or (length == ONE) != (set(extent) == {1}):
            raise Unfusable
