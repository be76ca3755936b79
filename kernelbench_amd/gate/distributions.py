"""Other inputs for a task, made by swapping the random source under its own `get_inputs`.

Whatever the task then does to its draws (a triangle, a symmetric sum, a softmax) still happens.
"""

import random
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

OWN = "task"
OTHERS = ("signed", "wide")
# For a deep network that forgets any smaller input. Used only if no other tells answers apart.
LAST_RESORT = "huge"
# Each draw picks its own scale from the range, so that even a mean of 10^9 values changes.
_SCALES = {"signed": (0.8, 1.25), "wide": (4.0, 8.0), LAST_RESORT: (2.0**15, 2.0**16)}
_SOURCES = (torch.rand, torch.randn, torch.rand_like, torch.randn_like)


class RandomSource(TorchFunctionMode):
    def __init__(self, distribution: str, seed: int) -> None:
        super().__init__()
        self._distribution = distribution
        self._scales = random.Random(seed)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        drawn = func(*args, **(kwargs or {}))
        if self._distribution == OWN or func not in _SOURCES:
            return drawn
        scale = self._scales.uniform(*_SCALES[self._distribution])
        with torch.no_grad():
            if self._distribution == "signed":
                return drawn.normal_(0, scale)
            return drawn.uniform_(-scale, scale)


class WidenedDraws(TorchFunctionMode):
    """Has a float64 forward draw the very numbers that the float32 one did."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func not in _SOURCES:
            return func(*args, **(kwargs or {}))
        return func(*args, **{**(kwargs or {}), "dtype": torch.float32}).double()
