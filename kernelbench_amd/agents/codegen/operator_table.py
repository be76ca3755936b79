"""One operator of the graph as a value, with the type and the shape that PyTorch gave it."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx

from .indexing import ONE, Unfusable
from .lowerings.convolutions import CONVOLUTIONS
from .lowerings.elementwise import EXACT, FORMULAS, ON_BOOLEANS
from .lowerings.losses import LOSSES
from .lowerings.norms import NORMS
from .lowerings.pools import POOLS
from .lowerings.products import PRODUCTS
from .lowerings.rearranging import REARRANGING
from .lowerings.reductions import REDUCTIONS
from .scalar_types import CTYPES, FLOATS
from .tracing import Traced, extents_of, operator_name
from .values import Number, Position, Reindexed, Value, as_length, formula

ELEMENTWISE = EXACT | ON_BOOLEANS | FORMULAS
OPERATORS: dict[str, Callable[..., object]] = {
    **(ELEMENTWISE | REARRANGING),
    **(REDUCTIONS | NORMS | LOSSES | POOLS | PRODUCTS | CONVOLUTIONS),
}
# A kernel computes in float32 whatever they say, and the result's type is known.
_IGNORED = ("inplace", "dtype", "memory_format")
# What an operator's function raises for arguments that it does not know.
_UNKNOWN_FORM = (TypeError, KeyError, AttributeError, IndexError, ValueError)


def apply(name: str, arguments: Sequence[Any], named: dict[str, Any], example: Any) -> object:
    """The arguments hold values in the place of tensors. Raises `Unfusable` for any other form."""
    named = {key: v for key, v in named.items() if v is not None and key not in _IGNORED}
    given = [*arguments, *named.values()]
    tensors = [v for v in given if isinstance(v, Value) and not isinstance(v, Number)]
    result = CTYPES.get(example.dtype) if torch.is_tensor(example) else "float"
    if name in EXACT:
        if not any(tensor.ctype in FLOATS for tensor in tensors):
            if named:
                raise Unfusable
            arguments = list(map(_as_integer, arguments))
    elif name in ON_BOOLEANS:
        if result != "bool":
            raise Unfusable
    elif name in FORMULAS and result in FLOATS:
        arguments = list(map(_as_float, arguments))
    elif name not in REARRANGING:
        gives_floats = result in FLOATS or name in ("argmax", "argmin")
        if not gives_floats or any(tensor.ctype not in FLOATS for tensor in tensors[:1]):
            raise Unfusable
    try:
        return OPERATORS[name](*arguments, **named)
    except _UNKNOWN_FORM:
        raise Unfusable from None


def _as_integer(argument: object) -> object:
    """A float would round a large one."""
    if type(argument) is int or (isinstance(argument, Number) and argument.length is not None):
        return formula("int64_t({0})", Position((), (), lambda index: as_length(argument)))
    return argument


def _as_float(argument: object) -> object:
    if isinstance(argument, Value) and argument.ctype not in FLOATS:
        return formula("float({0})", argument)
    return argument


def typed(traced: Traced, node: fx.Node, value: object, part: int | None = None) -> Value:
    """A value of its own for a node's result, or for a part of it, to store as PyTorch would."""
    examples = [example if part is None else example[part] for example in traced.values[node]]
    if not isinstance(value, Value) or getattr(examples[0], "dtype", None) not in CTYPES:
        raise Unfusable
    _require_shape(value, examples)
    ctype = CTYPES[examples[0].dtype]
    if operator_name(node) in REARRANGING:
        is_copy = not traced.effects[node].computes
        if is_copy and value.ctype == ctype:
            return Reindexed(value.shape, (value,), lambda index: index, ctype=ctype)
        if is_copy and ctype in FLOATS:
            return formula(f"float({ctype}({{0}}))", value, ctype=ctype)
        # An integer would have passed through a float.
        if ctype not in (*FLOATS, "bool"):
            raise Unfusable
    return formula("{0}" if ctype in FLOATS else f"{ctype}({{0}})", value, ctype=ctype)


def _require_shape(value: Value, examples: Sequence[torch.Tensor]) -> None:
    if {example.dim() for example in examples} != {len(value.shape)}:
        raise Unfusable
    for length, extent in zip(value.shape, extents_of(examples), strict=True):
        is_same = extent == tuple(map(length.at_size, range(len(extent))))
        if not is_same or (length == ONE) != (set(extent) == {1}):
            raise Unfusable
