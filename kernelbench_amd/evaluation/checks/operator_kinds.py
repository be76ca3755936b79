"""What PyTorch's operators do with rounding and with ties, by their names in the operator log."""

from typing import Any

from ...runtime.tensors.nested import tensors_in
from ...runtime.tensors.number_types import WIDE_FLOATS, is_continuous
from ...runtime.tensors.operators import (
    CONVOLUTION,
    PRODUCT,
    REARRANGE,
    by_name,
    family,
    operator_name,
)

# These return an index. Of equal elements, every device picks the same one.
_FIXED_TIES = frozenset({"argmax", "argmin", "max", "min", "cummax", "cummin"})
# Of equal elements these may pick any.
FREE_TIES = frozenset({"topk", "sort", "kthvalue", "median", "nanmedian", "mode"})
_SOFTMAXES = frozenset({"_softmax", "_safe_softmax", "_log_softmax", "logsumexp", "logcumsumexp"})
_MOVING = frozenset(
    {
        *(REARRANGE, "clone", "copy", "_to_copy", "cat", "stack", "flip", "roll", "repeat"),
        *("index", "index_select", "gather", "embedding", "constant_pad_nd", "tril", "triu"),
        *("where", "masked_fill", "amax", "amin", "aminmax", "eq", "ne", "lt", "le", "gt", "ge"),
    }
)
_SCALING = frozenset(
    {"mul", "div", "neg", "abs", "reciprocal", "sqrt", "rsqrt", "pow", "leaky_relu", "clamp"}
)
ADDING = frozenset({"add", "sub", "rsub"})
# The least change of an operand can move their result by a whole step.
_STEPPING = frozenset(
    {
        *("round", "floor", "ceil", "trunc", "frac", "sign", "sgn", "signbit", "frexp"),
        *("floor_divide", "remainder", "fmod", "bucketize", "searchsorted", "histc"),
        *("eq", "ne", "lt", "le", "gt", "ge"),
    }
)
_CHOOSING = frozenset({"topk", "sort", "argmax", "argmin", "max", "min"})
# Adding so large a number to a float32 and taking it off again is a way to round.
_LEAST_MAGIC_NUMBER, _MOST_MAGIC_NUMBER = 2**20, 2**25


def multiplies_matrices(name: str) -> bool:
    return family(name) in (PRODUCT, CONVOLUTION)


def sums(name: str) -> bool:
    return multiplies_matrices(name) or name in ("sum", "mean", "avg_pool2d", "avg_pool3d")


def is_attention(name: str) -> bool:
    return "attention" in name


def is_softmax(name: str) -> bool:
    return name in _SOFTMAXES


def breaks_ties_one_way(name: str) -> bool:
    return name in _FIXED_TIES or "max_pool" in name


def takes_a_maximum(name: str) -> bool:
    return breaks_ties_one_way(name) or is_softmax(name) or name in {"amax", "aminmax", *FREE_TIES}


def rounds_relatively(name: str) -> bool:
    """Whether each result is as exact as its type allows, however small it is."""
    return name in _MOVING or family(name) in _SCALING or breaks_ties_one_way(name)


def keeps_ties(name: str) -> bool:
    """Whether equal operands give equal results, however the operator is written."""
    return rounds_relatively(name) or name in ADDING or (is_softmax(name) and "softmax" in name)


def only_moves(name: str) -> bool:
    """Whether each result is one of the operands, but for its sign and its type."""
    is_placing = name in ("index_put", "index_copy", "scatter", "masked_scatter", "copysign")
    return is_placing or name in _MOVING | _CHOOSING or family(name) in ("abs", "neg", "clamp")


def is_rounding(func: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    """Whether it makes codes, whole numbers or truth values of real numbers."""
    name, operands = operator_name(func), tensors_in(args)
    if not any(tensor.dtype in WIDE_FLOATS for tensor in operands):
        return False
    if name == "_to_copy":
        return not is_continuous(kwargs.get("dtype") or args[0].dtype)
    if name == "copy":
        return not is_continuous(args[0].dtype)
    if name == "view":
        return bool(func._overloadname == "dtype" and args[1] != args[0].dtype)
    if name == "add":
        return _is_magic_number(args[1])
    return name in _STEPPING or "fake_quantize" in name or bool(kwargs.get("rounding_mode"))


def choice_axis(func: Any, args: Any, kwargs: dict[str, Any]) -> int | None:
    """Of an operator that gives indices along an axis, which rounding or a tie could change."""
    name = operator_name(func)
    if name not in _CHOOSING or not args[0].dim():
        return None
    named = by_name(func, args, kwargs)
    if args[0].dtype not in WIDE_FLOATS and not has_free_ties(name, named):
        return None
    if name in ("max", "min"):
        return named.get("dim")
    return -1 if named.get("dim") is None else int(named["dim"])


def has_free_ties(name: str, arguments: dict[str, Any]) -> bool:
    return name == "topk" or (name == "sort" and not arguments.get("stable"))


def _is_magic_number(value: Any) -> bool:
    is_one_number = not tensors_in(value) or (value.numel() == 1 and not value.is_complex())
    if not is_one_number or isinstance(value, complex):
        return False
    number = float(value)
    return _LEAST_MAGIC_NUMBER <= number <= _MOST_MAGIC_NUMBER and number % 2**19 == 0
