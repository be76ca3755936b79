"""What the judge and the confined processes tell each other under the setting `backward`."""

import math
import random
from collections import Counter
from dataclasses import dataclass, field

import torch

_SAMPLED_ELEMENTS = 32


@dataclass(frozen=True)
class ParameterSample:
    """One of the reference's parameters, by which the submission's counterpart is found."""

    name: str
    shape: tuple[int, ...]
    dtype: torch.dtype
    values: tuple[float, ...]
    """Empty where the submission's weights are blank."""


@dataclass(frozen=True)
class ParameterPlace:
    """The submission's parameter of this name, with its axes in this order, has the reference's
    elements in the reference's order.
    """

    name: str
    axes: tuple[int, ...]
    part: int | None = None
    """If it joins several of the reference's end to end, which one this is."""
    joined_axis: int = 0
    """In that order of axes."""


Places = list[ParameterPlace | None]
"""For each of the reference's trainable parameters. None if the submission lacks it."""


@dataclass(frozen=True)
class Differentiate:
    """The part of `Construct` that asks for both passes in each call."""

    parameters: list[ParameterSample]
    is_trainable: list[bool]
    """For each of all the reference's parameters, which a bare .hip file gets as arguments."""
    places: Places = field(default_factory=list)
    """If an earlier process has found them."""


@dataclass(frozen=True)
class PlaceParameters:
    places: Places
    shifted: int | None = None
    """Until the next such request, the parameter at this place has other values."""


@dataclass(frozen=True)
class ForwardPart:
    """How much of a call had been done when its backward began."""

    launches: int
    use_count: int
    library_calls: Counter[str]
    value_count: int = 0


@dataclass(frozen=True)
class GradientGaps:
    """Claims about a call, which can earn it no pass."""

    detached_outputs: frozenset[int] = frozenset()
    absent_gradients: frozenset[int] = frozenset()
    unfollowed_gradients: frozenset[int] = frozenset()
    """Autograd gave these to a parameter that holds the values in a layout of no known kind."""


def sampled_values(tensor: torch.Tensor) -> tuple[float, ...]:
    """At positions that depend only on the number of its elements."""
    count = tensor.numel()
    positions = torch.tensor(
        random.Random(count).sample(range(count), min(count, _SAMPLED_ELEMENTS)), dtype=torch.int64
    )
    values = tensor.detach().take(positions.to(tensor.device))
    return tuple((values.abs() if values.is_complex() else values).tolist())


def shift_of(parameter: torch.Tensor) -> torch.Tensor:
    """It differs from element to element, as a norm would take a constant out again."""
    steps = torch.arange(parameter.numel(), device=parameter.device)
    return (steps * math.e % 1).view(parameter.shape).to(parameter.dtype)
