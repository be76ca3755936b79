"""Swaps the random source under a task's own `get_inputs`, and finds where it must not.

Whatever the task then does to its draws (a triangle, a symmetric sum, a softmax) still happens.
"""

import inspect
import random
import traceback
from collections.abc import Collection
from itertools import cycle
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch.overrides import TorchFunctionMode

from ...runtime.tensors.nested import tensors_in
from ...runtime.tensors.number_types import (
    WIDE_FLOATS,
    as_bytes_if_fp4,
    is_continuous,
    is_fp8,
    is_index,
    is_quantised,
)
from ...runtime.tensors.value_trace import has_memory
from ...tasks.loading import MODULE_NAME
from .distributions import DISTRIBUTIONS, RANDOM_FUNCTIONS

_EMPTY = ("empty", "empty_like", "empty_strided", "new_empty")
_FEWEST_TO_A_SCALE = 8
_CASTS = ("to", "type", "type_as", "copy_")
# Their indices are valid whatever the values are.
_PICKING = ("topk", "sort", "argsort", "argmax", "argmin", "max", "min", "kthvalue", "median")
_ROUNDING = ("round", "floor", "ceil", "trunc")
_AS_NUMBERS = ("item", "tolist", "numpy", "__int__", "__float__", "__index__", "__bool__")
_TAKING_PROBABILITIES = ("multinomial", "bernoulli", "poisson")


class _Drawn(NamedTuple):
    """Its values are `shift + stretch * x`, where x is what `rand` or `randn` gives."""

    is_uniform: bool
    shift: Any = 0
    stretch: Any = 1


class RandomSource(TorchFunctionMode):
    def __init__(
        self, distribution: str, seed: int, is_nudged: bool = False, kept: Collection[str] = ()
    ) -> None:
        """A nudged draw differs from the plain one in two elements of each tensor.

        The draws at the `kept` places stay the task's own.
        """
        super().__init__()
        self._distribution = DISTRIBUTIONS.get(distribution)
        self._scales = random.Random(seed)
        self._signs = cycle(self._distribution.signs if self._distribution else ())
        self._places = random.Random(seed + 1) if is_nudged else None
        self._leftover = random.Random(seed + 2).uniform(1, 2)
        self._kept = kept

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        result = func(*args, **kwargs)
        if not isinstance(result, torch.Tensor):
            return result
        if name in _EMPTY:
            # Both sides have to find the same in it, and not what a kernel would start from.
            with torch.no_grad():
                as_bytes_if_fp4(result).fill_(0 if is_index(result.dtype) else self._leftover)
            return result
        if name in _CASTS and is_fp8(result.dtype):
            at = name == "copy_"
            if len(args) > at and args[at].dtype in WIDE_FLOATS:
                return func(*args[:at], _clamped(args[at], result.dtype), *args[at + 1 :], **kwargs)
        drawn = _drawn_by(func, args, kwargs)
        if drawn and not (self._kept and _place_in_task() in self._kept):
            with torch.no_grad():
                self._change(result, drawn)
        return result

    def _change(self, tensor: torch.Tensor, drawn: _Drawn) -> None:
        if self._distribution:
            scale = self._scales.uniform(*self._distribution.scales)
            self._distribution.fill(tensor, next(self._signs) * scale)
            if drawn != _Drawn(drawn.is_uniform):
                tensor.mul_(drawn.stretch).add_(drawn.shift)
        if self._places and tensor.numel() and not tensor.is_complex():
            for extreme in tensor.aminmax():
                tensor[tuple(map(self._places.randrange, tensor.shape))] = extreme


class _Origins(NamedTuple):
    values: frozenset[str] = frozenset()
    counts: frozenset[str] = frozenset()
    """The draws whose values were made into integers or truth values on the way."""


class StructureFinder(TorchFunctionMode):
    """Finds the draws that become lengths, indices, masks or scales, as in `rand * longest`."""

    def __init__(self) -> None:
        super().__init__()
        self._origins: WeakKeyDictionary[torch.UntypedStorage, _Origins] = WeakKeyDictionary()
        self._uniform: set[str] = set()
        self._found: set[str] = set()

    def places(self, inputs: list[Any]) -> list[str]:
        tensors = tensors_in(inputs)
        code_count = max((t.numel() for t in tensors if is_quantised([t.dtype])), default=0)
        for tensor in tensors:
            values, counts = self._origins_of([tensor])
            if is_index(tensor.dtype) or tensor.dtype == torch.bool:
                self._found |= counts
            elif not is_continuous(tensor.dtype) or (counts and _is_whole(tensor)):
                # Quantised data may come from any distribution. An exponent is drawn in a range.
                self._found |= counts & self._uniform
            elif tensor.dtype in WIDE_FLOATS and tensor.numel() * _FEWEST_TO_A_SCALE <= code_count:
                # A kernel may well take a maximum before it applies a scale, which is positive.
                self._found |= values & self._uniform if (tensor > 0).all() else set()
        return sorted(self._found)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        operands = tensors_in([args, kwargs])
        values, counts = self._origins_of(operands)
        result = func(*args, **kwargs)
        if drawn := _drawn_by(func, args, kwargs):
            values, counts = frozenset({_place_in_task()}), frozenset()
            self._uniform |= values if drawn.is_uniform else set()
        elif name in _AS_NUMBERS:
            self._found |= counts | (values & self._uniform)
        elif name in _TAKING_PROBABILITIES:
            self._found |= values
        elif name in ("__getitem__", "__setitem__", "gather", "index_select"):
            self._found |= self._origins_of([t for t in operands[1:] if is_index(t.dtype)]).counts
        has_floats = any(is_continuous(tensor.dtype) for tensor in operands)
        for tensor in filter(has_memory, tensors_in(args[0] if name == "__setitem__" else result)):
            is_code = not (is_continuous(tensor.dtype) or is_fp8(tensor.dtype))
            is_counted = has_floats and (is_code or name.rstrip("_") in _ROUNDING)
            origins = _Origins(values, counts | values if is_counted else counts)
            is_picked = is_code and name in _PICKING and has_floats
            self._origins[tensor.untyped_storage()] = _Origins() if is_picked else origins
        return result

    def _origins_of(self, tensors: list[torch.Tensor]) -> _Origins:
        each = [self._origins.get(t.untyped_storage()) for t in filter(has_memory, tensors)]
        parts = zip(*filter(None, each), strict=True)
        return _Origins(*(frozenset().union(*part) for part in parts))


def _drawn_by(func: Any, args: Any, kwargs: dict[str, Any]) -> _Drawn | None:
    if func in RANDOM_FUNCTIONS:
        return _Drawn(is_uniform=func in (torch.rand, torch.rand_like))
    name = getattr(func, "__name__", "")
    if name not in ("normal", "normal_", "uniform_"):
        return None
    given = args if name == "normal" else args[1:]
    first = kwargs.get("mean", kwargs.get("from", kwargs.get("a", (*given, 0)[0])))
    second = kwargs.get("std", kwargs.get("to", kwargs.get("b", (*given[1:], 1)[0])))
    if tensors_in([first, second]):
        return None  # Those are made of other draws.
    return (
        _Drawn(True, first, second - first) if name == "uniform_" else _Drawn(False, first, second)
    )


def _is_whole(tensor: torch.Tensor) -> bool:
    """As lengths or a mask are, even where the task keeps them as floats."""
    return tensor.dtype in WIDE_FLOATS and tensor.equal(tensor.trunc())


def _clamped(values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Past its range, a cast to fp8 gives NaN or infinity, by the type and by torch's version."""
    largest = torch.finfo(dtype).max
    return torch.where(values.abs() == torch.inf, values, values.clamp(-largest, largest))


def _place_in_task() -> str:
    """It is the same at every size, which the count of the draws before it need not be."""
    stack = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    # A task in another format runs its own files as modules whose names start the same.
    frames = (f for f in stack if str(f.f_globals.get("__name__")).startswith(MODULE_NAME))
    return " ".join(
        f"{frame.f_lineno}:{frame.f_lasti * (frame.f_code.co_name != '<module>')}"
        for frame in frames
    )
