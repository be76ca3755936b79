"""Makes each of the reference's operators err by more than an honest kernel would.

How far the output then moves shows which of its small values are exact, and which are no more than
what is left of a cancellation or of a function's tail.
"""

from collections.abc import Iterable
from typing import Any

import torch

from ...runtime.tensors.nested import map_leaves, tensors_in
from ...runtime.tensors.number_types import WIDE_FLOATS
from ...runtime.tensors.operators import (
    ALLOCATING,
    FILLING,
    Observer,
    only_describes,
    operator_name,
)
from ...runtime.tensors.value_trace import has_memory
from .operator_kinds import ADDING, rounds_relatively, sums

# Sixteen roundings of float32, which covers fast-math intrinsics, and as many of float64.
LEAST_ERROR = 2.0**-19
LEAST_ERROR_64BIT = 2.0**-48


class Noise(Observer):
    def __init__(self, seed: int, sign: int, weights: Iterable[torch.Tensor]) -> None:
        """The two signs of one seed err opposite ways, so one crosses any near threshold."""
        super().__init__()  # type: ignore[no-untyped-call]
        self._seed = seed
        self._sign = sign
        self._weights = {weight.untyped_storage().data_ptr() for weight in weights}

    def run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = operator_name(func)
        if only_describes(func) or name in ALLOCATING | FILLING or not _floats(args):
            return func(*args, **kwargs)
        magnitude = magnitude_inside(name, func, args, kwargs)
        result = func(*args, **kwargs)
        for tensor in _floats(result):
            if tensor.untyped_storage().data_ptr() not in self._weights:
                tensor.add_(self._error(tensor, magnitude), alpha=self._sign)
        return result

    def _error(self, result: torch.Tensor, magnitude: torch.Tensor | float) -> torch.Tensor:
        self._seed += 1
        # The global generator is the task's.
        generator = torch.Generator(result.device).manual_seed(self._seed)
        limits = torch.finfo(result.dtype)
        error = result.abs().add_(magnitude).nan_to_num_(0, 0, 0)
        least = LEAST_ERROR_64BIT if result.dtype == torch.float64 else LEAST_ERROR
        error.mul_(max(least, limits.eps)).add_(limits.tiny)
        chance = torch.empty_like(error).uniform_(-1, 1, generator=generator)
        return error.mul_(chance.add_(chance.sign()))


def magnitude_inside(
    name: str, func: Any, args: Any, kwargs: dict[str, Any]
) -> torch.Tensor | float:
    """That of the numbers which a kernel handles on its way to each element of the result."""
    if rounds_relatively(name):
        return 0.0
    if name in ADDING:
        magnitude: torch.Tensor = abs(args[0]) + abs(args[1])
        return magnitude
    if sums(name):
        magnitudes, options = map_leaves(torch.Tensor, _absolute, (args, kwargs))
        return _absolute(func(*magnitudes, **options))
    # As in exp(x) - 1 or log(1 + exp(x)), and in a scan that subtracts a prefix from the total.
    largest = [float(t.nan_to_num(0, 0, 0).abs().max()) for t in _floats(args)]
    return max([1.0, *largest])


def _absolute(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.abs() if tensor.dtype in WIDE_FLOATS else tensor


def _floats(value: Any) -> list[torch.Tensor]:
    return [t for t in tensors_in(value) if t.dtype in WIDE_FLOATS and has_memory(t) and t.numel()]
