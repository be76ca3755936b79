"""Four numbers that tell whether one tensor is a copy of another, in whatever layout."""

import math
from typing import NamedTuple

import torch

from .number_types import as_numbers

_CHUNK_ELEMENTS = 1 << 25
# Of fewer elements, too many tensors are a multiple of each other by chance.
_FEWEST_TO_RESCALE = 8
# Statistics of the same values in another order differ by float32's rounding.
ROUNDING = 4e-6


class Summary(NamedTuple):
    elements: int
    mean: float
    deviation: float
    least: float
    greatest: float

    @property
    def magnitude(self) -> float:
        return max(abs(self.least), abs(self.greatest))

    @property
    def is_blank(self) -> bool:
        return self.least == self.greatest and (self.elements > 1 or self.least == 0)

    def is_copy_of(self, other: "Summary", slack: float = ROUNDING) -> bool:
        limit = slack * self.magnitude
        pairs = zip(self[1:], other[1:], strict=True)
        return self.elements == other.elements and all(abs(a - b) <= limit for a, b in pairs)

    def is_rescaled(self, other: "Summary", slack: float = ROUNDING) -> bool:
        """Whether it is `a * other + b`, for two numbers a and b."""
        if self.is_copy_of(other, slack):
            return True
        if not (self.elements == other.elements >= _FEWEST_TO_RESCALE):
            return False
        if not (self.deviation > 0 and other.deviation > 0):
            return False
        limit = slack * (self.magnitude / self.deviation + other.magnitude / other.deviation)
        return all(abs(a - b) <= limit for a, b in zip(self._reach, other._reach, strict=True))

    @property
    def _reach(self) -> list[float]:
        distances = (self.greatest - self.mean, self.mean - self.least)
        return sorted(distance / self.deviation for distance in distances)


def summarise(tensor: torch.Tensor) -> Summary:
    """Non-finite elements, and so those that nothing wrote, count as zero."""
    real = torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
    if real.is_cuda and real.dtype == torch.float32 and real.numel():
        # Two passes in place of eleven. The CPU's std_mean is slower than those eleven.
        found = torch.stack([*torch.std_mean(real, correction=0)[::-1], *real.aminmax()]).tolist()
        if all(map(math.isfinite, found)):
            return Summary(tensor.numel(), *found)
    parts = [
        _summary_of(chunk) for chunk in torch.split(real.reshape(-1), _CHUNK_ELEMENTS) if len(chunk)
    ]
    if not parts:
        return Summary(0, 0.0, 0.0, 0.0, 0.0)
    mean = sum(part.mean * part.elements for part in parts) / real.numel()
    squares = sum((part.deviation**2 + (part.mean - mean) ** 2) * part.elements for part in parts)
    least, greatest = min(part.least for part in parts), max(part.greatest for part in parts)
    return Summary(tensor.numel(), mean, math.sqrt(squares / real.numel()), least, greatest)


def _summary_of(chunk: torch.Tensor) -> Summary:
    values = as_numbers(chunk).to(torch.float32, copy=True).nan_to_num_(0, 0, 0)
    least, greatest = values.aminmax()
    if least == greatest == 0 and chunk.is_floating_point():
        # A mask that is added to scores holds only 0 and -inf, and is not blank.
        values = -as_numbers(chunk).float().isneginf().float()
        least, greatest = values.aminmax()
    mean = values.mean()
    deviation = values.sub_(mean).square_().mean().sqrt()
    numbers = torch.stack([mean, deviation, least, greatest]).nan_to_num_(0, 0, 0)
    return Summary(len(chunk), *numbers.tolist())
