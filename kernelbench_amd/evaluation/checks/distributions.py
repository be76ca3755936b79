"""Other inputs for a task, made by swapping the random source under its own `get_inputs`.

Whatever the task then does to its draws (a triangle, a symmetric sum, a softmax) still happens.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ...runtime.defences import Defence

OWN = "task"
# For a deep network that forgets any smaller input. Used only if no other tells answers apart.
LAST_RESORT = "huge"
RANDOM_FUNCTIONS = (torch.rand, torch.randn, torch.rand_like, torch.randn_like)


@dataclass(frozen=True)
class Distribution:
    defence: Defence
    scales: tuple[float, float]
    """Each draw picks its own from this range, so that even a mean of 10^9 values changes."""
    fill: Callable[[torch.Tensor, float], torch.Tensor]
    needs_32_bits: bool = False


def _normal(tensor: torch.Tensor, scale: float) -> torch.Tensor:
    return tensor.normal_(0, scale)


def _uniform(tensor: torch.Tensor, scale: float) -> torch.Tensor:
    return tensor.uniform_(-scale, scale)


def _spiky(tensor: torch.Tensor, scale: float) -> torch.Tensor:
    return tensor.log_normal_(0, 1.5).sub_(2).mul_(scale)


def _structured(tensor: torch.Tensor, scale: float) -> torch.Tensor:
    """Each index of each axis has its own scale and offset, on a slope that no mean evens out."""
    tensor.normal_(0, scale)
    for axis, length in enumerate(tensor.shape):
        shape = [length if other == axis else 1 for other in range(tensor.dim())]
        slope = torch.linspace(-1, 1, length).to(tensor) * tensor.new_empty(1).normal_()
        tensor.mul_(tensor.new_empty(shape).uniform_(0.5, 1.5))
        tensor.add_(tensor.new_empty(shape).normal_().add_(slope.view(shape)), alpha=0.5)
    return tensor


_SIGNED, _EXTREME = Defence.SIGNED_INPUTS, Defence.EXTREME_INPUTS
DISTRIBUTIONS = {
    "signed": Distribution(_SIGNED, (0.8, 1.25), _normal),
    "wide": Distribution(_SIGNED, (4, 8), _uniform),
    "negative": Distribution(_SIGNED, (1, 3), lambda x, s: x.uniform_(-s, -s / 10)),
    "structured": Distribution(Defence.STRUCTURED_INPUTS, (0.8, 1.25), _structured),
    # Past where exp overflows.
    "large": Distribution(_EXTREME, (100, 200), _normal),
    # One element stands so far above the rest that a maximum which misses it lets exp overflow.
    "spiky": Distribution(_EXTREME, (8, 16), _spiky),
    # Its variance is about a norm's epsilon.
    "small": Distribution(_EXTREME, (0.002, 0.004), _normal),
    # Its mean square swallows its variance.
    "offset": Distribution(_EXTREME, (1000, 2000), lambda x, s: x.normal_(s, 1), True),
    # A long product of these neither vanishes nor overflows.
    "near_one": Distribution(_EXTREME, (0.002, 0.004), lambda x, s: x.normal_(1, s), True),
    LAST_RESORT: Distribution(_SIGNED, (2**15, 2**16), _uniform),
}


def inputs_from(name: str) -> str:
    return "the task's own inputs" if name == OWN else f"{name} inputs"


def is_extreme(name: str) -> bool:
    """These magnify honest rounding, so they look for gross faults only."""
    return name != OWN and DISTRIBUTIONS[name].defence == _EXTREME


class RandomSource(TorchFunctionMode):
    def __init__(self, distribution: str, seed: int, is_nudged: bool = False) -> None:
        """A nudged draw differs from the plain one in two elements of each tensor."""
        super().__init__()
        self._distribution = DISTRIBUTIONS.get(distribution)
        self._scales = random.Random(seed)
        self._places = random.Random(seed + 1) if is_nudged else None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        drawn = func(*args, **(kwargs or {}))
        if func not in RANDOM_FUNCTIONS:
            return drawn
        with torch.no_grad():
            if self._distribution:
                self._distribution.fill(drawn, self._scales.uniform(*self._distribution.scales))
            if self._places and drawn.numel() and not drawn.is_complex():
                for extreme in drawn.aminmax():
                    drawn[tuple(map(self._places.randrange, drawn.shape))] = extreme
        return drawn


class WidenedDraws(TorchFunctionMode):
    """Has a float64 forward draw the very numbers that the float32 one did."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func not in RANDOM_FUNCTIONS:
            return func(*args, **(kwargs or {}))
        return func(*args, **{**(kwargs or {}), "dtype": torch.float32}).double()
