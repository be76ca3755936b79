"""The kinds of values that a task's inputs are drawn from, and the tasks that each suits."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile, takewhile, zip_longest
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ...runtime.defences import Defence
from ...runtime.tensors.autograd_tasks import BACKWARD
from . import operator_kinds as kinds

OWN = "task"
# For a deep network that forgets any smaller input. Used only if no other tells answers apart.
LAST_RESORT = "huge"
SUNK = "sunk"
# How the parts of a long row are merged shows only on these. Few tasks have any of them.
TIED = ("tied", "rarely_tied")
FOR_MAXIMA = (*TIED, "sunk", "opposed")
RANDOM_FUNCTIONS = (torch.rand, torch.randn, torch.rand_like, torch.randn_like)


@dataclass(frozen=True)
class Distribution:
    defence: Defence
    scales: tuple[float, float]
    """Each draw picks its own from this range, so that even a mean of 10^9 values changes."""
    fill: Callable[[torch.Tensor, float], torch.Tensor]
    needs_32_bits: bool = False
    suits: Callable[[Sequence[str]], bool] = lambda operators: True
    """Whether it is of use, and fair, to a task that runs these operators in this order."""
    is_extreme: bool = False
    """It magnifies honest rounding, so it looks for gross faults only."""
    tips_attention: bool = False
    """Its scores are so large that one rounding to 16 bits can make another key the heaviest."""
    signs: tuple[int, ...] = (1,)
    """Of the scale, for each tensor in turn."""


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


def _levels(tensor: torch.Tensor, shift: float, outermost: float | None = None) -> torch.Tensor:
    """They are unevenly spaced, so that sums of different levels do not tie."""
    tensor.normal_().round_()
    if outermost:
        tensor.clamp_(-outermost, outermost)
    return tensor.add_(shift).pow_(3)


def _takes_a_maximum_of_inputs(operators: Sequence[str]) -> bool:
    """After a product with weights, values have both signs whatever the inputs are."""
    early = takewhile(lambda name: not kinds.multiplies_matrices(name), operators)
    return any(map(kinds.takes_a_maximum, early))


def attends(operators: Sequence[str]) -> bool:
    scores = dropwhile(lambda name: name not in ("bmm", "baddbmm", "mm", "mv"), operators)
    return any(map(kinds.is_attention, operators)) or any(map(kinds.is_softmax, scores))


def _defines_ties(operators: Sequence[str]) -> bool:
    return kinds.FREE_TIES.isdisjoint(operators)


def _picks_among_exact_ties(operators: Sequence[str]) -> bool:
    """After a sum or a product, another order of operations could break a tie honestly."""
    forward = list(takewhile(lambda name: name != BACKWARD, operators))
    # What a fractional pool draws are its windows, and no values.
    pairs = zip_longest(forward, forward[1:], fillvalue="")
    forward = [name for name, then in pairs if not (name == "rand" and "fractional" in then)]
    rounded = dropwhile(kinds.keeps_ties, forward)
    picks = any(map(kinds.breaks_ties_one_way, forward))
    return picks and _defines_ties(operators) and not any(map(kinds.breaks_ties_one_way, rounded))


_SIGNED = Defence.SIGNED_INPUTS
_extreme = partial(Distribution, Defence.EXTREME_INPUTS, is_extreme=True)
# These have so few distinct values that they tie by chance.
_crowded = partial(_extreme, needs_32_bits=True, suits=_defines_ties)
_tied = partial(_extreme, (0.1, 0.4), suits=_picks_among_exact_ties)
_far_below_zero = partial(Distribution, _SIGNED, is_extreme=True)
DISTRIBUTIONS = {
    "signed": Distribution(_SIGNED, (0.8, 1.25), _normal),
    "wide": Distribution(_SIGNED, (4, 8), _uniform),
    "negative": Distribution(_SIGNED, (1, 3), lambda x, s: x.uniform_(-s, -s / 10)),
    "structured": Distribution(Defence.STRUCTURED_INPUTS, (0.8, 1.25), _structured),
    # Past where exp overflows.
    "large": _extreme((100, 200), _normal, tips_attention=True),
    # One element stands so far above the rest that a maximum which misses it lets exp overflow.
    "spiky": _extreme((8, 16), _spiky, tips_attention=True),
    # Its variance is about a norm's epsilon.
    "small": _extreme((0.002, 0.004), _normal),
    # Its mean square swallows its variance.
    "offset": _crowded((1000, 2000), lambda x, s: x.normal_(s, 1)),
    # A long product of these neither vanishes nor overflows.
    "near_one": _crowded((0.002, 0.004), lambda x, s: x.normal_(1, s)),
    # Past where exp underflows, but above the -10,000 that stands for minus infinity in some masks.
    SUNK: _far_below_zero(
        (2000, 4000), lambda x, s: x.normal_(-s, 8), suits=_takes_a_maximum_of_inputs
    ),
    # Queries and keys of opposite signs sink every score.
    "opposed": _far_below_zero((7, 8), lambda x, s: x.normal_(s, 1), suits=attends, signs=(-1, 1)),
    # Even a short row has its maximum twice.
    "tied": _tied(partial(_levels, outermost=1)),
    # In a long row the few maxima lie far apart, so that different lanes and waves find them.
    "rarely_tied": _tied(_levels),
    LAST_RESORT: Distribution(_SIGNED, (2**15, 2**16), _uniform),
}


def inputs_from(name: str) -> str:
    return "the task's own inputs" if name == OWN else f"{name} inputs"


def is_extreme(name: str) -> bool:
    return name != OWN and DISTRIBUTIONS[name].is_extreme


class WidenedDraws(TorchFunctionMode):
    """Has a float64 forward draw the very numbers that the float32 one did."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in RANDOM_FUNCTIONS:
            return func(*args, **{**kwargs, "dtype": torch.float32}).double()
        pool = re.match(r"fractional_max_pool(\d)d", getattr(func, "__name__", ""))
        if pool and kwargs.get("_random_samples", ()) is None:
            # It would draw its windows out of this mode's sight.
            rank, operand = int(pool[1]), args[0]
            shape = (1, *operand.shape[:-rank], rank)[-3:]
            samples = torch.rand(shape, dtype=torch.float32, device=operand.device)
            kwargs = {**kwargs, "_random_samples": samples.to(operand.dtype)}
        return func(*args, **kwargs)
