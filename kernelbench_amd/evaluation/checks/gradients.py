"""What counts as a right gradient, where that is more than a right output. See docs/backward.md."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import torch
from torch.overrides import TorchFunctionMode

from ...failures import Cause, Failure
from .comparison import Bound, is_within, largest_difference, root_mean_square, worst_mismatch
from .distributions import DISTRIBUTIONS, OWN, TIED, is_extreme
from .kinks import KinkOperands, KinkShifts, Leeway, leeways_of
from .reference import Draw, Reference, State, derived_seed
from .second_opinion import OutputTruth

BoundFor = Callable[[torch.dtype, float, float], Bound]
"""It gets an output's type, its scale and the reference's own error in it."""
# The kinks that an honest kernel crosses are a few of those that a shifted run does.
_SHIFT_FACTOR, _TOTAL_FACTOR = 2, 8
# One seed crosses every single kink. More are needed where the effects of several cancel.
_LEAST_SEEDS, _MOST_SEEDS = 3, 32
# A gradient that is no more than its own error may be so large, as a share of the largest one.
_VANISHED_SHARE = 1e-2
# Of its scale on the task's own inputs.
_SATURATED_SHARE = 1e-3


class GradientRule:
    def __init__(
        self,
        reference: Reference,
        draw: Draw,
        state: State,
        gradients: dict[int, torch.Tensor],
        bound_for: BoundFor,
    ) -> None:
        """`gradients` are the reference's, by their places among the outputs."""
        self._reference = reference
        self._draw = draw
        self._state = state
        self._gradients = gradients
        self._bound_for = bound_for
        self._seed_count = 0
        self._reach: dict[int, torch.Tensor] = {}
        """How far each element has moved in runs that cross the kinks near it."""
        self._total_reach: dict[int, torch.Tensor] = {}

    def nearest_right(
        self, index: int, actual: torch.Tensor, opinion: OutputTruth, slack: float
    ) -> tuple[torch.Tensor, Bound]:
        """The right gradient that is nearest to `actual`, and the bound around it.

        One whose rounding error is over `slack` times its scale is ill-conditioned.
        """
        own, truth, error = self._gradients[index], opinion.truth, opinion.error
        while self._seed_count < _LEAST_SEEDS and self._cross_kinks():
            pass
        if index in self._reach and error <= largest_difference(own, truth):
            # The reference crosses kinks too, which says nothing about the other elements.
            error = min(error, largest_difference(own, self._near(index, own, truth)))
        bound = self._bound_for(own.dtype, opinion.scale, error)
        conditioned = Bound(slack, slack * opinion.scale)
        if self._draw.distribution != OWN and (
            not is_within(own, self._near(index, own, truth), conditioned)
            or self._tips_attention
            or self._is_saturated(index)
        ):
            return torch.where(actual.isfinite(), actual.to(truth.dtype), truth), bound
        if self._has_vanished(own, truth):
            bound = replace(bound, absolute=bound.absolute + _VANISHED_SHARE * self._largest_scale)
        while True:
            nearest = self._near(index, actual, truth)
            mismatch = worst_mismatch(actual, nearest, bound)
            # Where kinks are the cause, each seed explains about half of what is still wrong.
            share = mismatch.wrong_count / mismatch.element_count if mismatch else 0
            is_unbalanced = not mismatch and not self._keeps_total(index, nearest, truth, bound)
            is_hopeful = is_unbalanced or 0 < share <= 2 ** (3 - self._seed_count / 2)
            if not (is_hopeful and self._seed_count < _MOST_SEEDS and self._cross_kinks()):
                return truth if is_unbalanced else nearest, bound

    def _keeps_total(
        self, index: int, nearest: torch.Tensor, truth: torch.Tensor, bound: Bound
    ) -> bool:
        """Any of equal maxima may get the gradient, but not each of them all of it."""
        is_narrow = self._gradients[index].itemsize < 4
        if nearest is truth or (is_narrow and self._draw.distribution not in TIED):
            return True
        each = bound.absolute + bound.relative * root_mean_square(truth)
        totals = _totals(nearest - truth)
        rounding = torch.full_like(totals, each * math.sqrt(truth.numel() / (len(totals) - 1)))
        rounding[0] = each * math.sqrt(truth.numel())
        allowed = _TOTAL_FACTOR * (self._total_reach[index] + rounding)
        if is_narrow:
            # A factor such as 1/3, rounded to 16 bits, moves every element the same way.
            allowed += bound.relative * _totals(truth.abs())
        return bool((totals <= allowed).all())

    def _near(self, index: int, wanted: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
        if (reach := self._reach.get(index)) is None:
            return truth
        step = (wanted - truth).nan_to_num_(0, 0, 0)
        return step.clamp_(-reach.to(step.dtype), reach.to(step.dtype)).add_(truth)

    def _cross_kinks(self) -> bool:
        """With one more seed. False if there are none, or the reference cannot run so."""
        if not self._leeways:
            return False
        self._seed_count += 1
        seed = derived_seed(self._draw.input_seed, "kinks", self._seed_count)
        for sign in (1, -1):
            if not (outputs := self._run_under(KinkShifts(self._leeways, seed, sign))):
                self._leeways = []
                return False
            for index, own in self._gradients.items():
                if own.is_floating_point() and outputs[index].shape == own.shape:
                    moved = outputs[index] - own
                    totals = _totals(moved)
                    self._total_reach[index] = totals.maximum(self._total_reach.get(index, totals))
                    moved.abs_().nan_to_num_(0, 0, 0).mul_(_SHIFT_FACTOR)
                    self._reach[index] = moved.maximum(self._reach.get(index, moved))
        return True

    def _run_under(self, mode: TorchFunctionMode) -> list[torch.Tensor] | None:
        try:
            inputs = self._reference.inputs(self._draw)
            with self._reference.rewound(self._state), mode:
                return self._reference.run(inputs, self._draw)
        except Failure as failure:
            if failure.cause is Cause.OUT_OF_MEMORY:
                raise  # With no room to look, it cannot be told whether a kink is the cause.
            return None

    @cached_property
    def _leeways(self) -> list[Leeway]:
        narrow, wide = KinkOperands(), KinkOperands()
        if not (self._run_under(narrow) and narrow.samples):
            return []
        with self._reference.rewound(self._state), wide:
            self._reference.run_in_float64(self._draw)
        dtype = min((sample.dtype for sample in narrow.samples), key=lambda dtype: dtype.itemsize)
        return leeways_of(narrow.samples, wide.samples, self._bound_for(dtype, 0, 1).absolute)

    @property
    def _tips_attention(self) -> bool:
        """Backward works the scores out again, and at this size one rounding moves a weight."""
        known = DISTRIBUTIONS.get(self._draw.distribution)
        return bool(known and known.tips_attention and self._reference.traits.attends)

    def _is_saturated(self, index: int) -> bool:
        """Then it is what is left of `1 - y * y`, and the reference may be exact only by luck."""
        return is_extreme(self._draw.distribution) and (
            root_mean_square(self._gradients[index]) < _SATURATED_SHARE * self._usual_scales[index]
        )

    @cached_property
    def _usual_scales(self) -> list[float]:
        reference, draw = self._reference, replace(self._draw, distribution=OWN)
        with reference.rewound(self._state):
            return list(map(root_mean_square, reference.run(reference.inputs(draw), draw)))

    def _has_vanished(self, own: torch.Tensor, truth: torch.Tensor) -> bool:
        """As that of a bias before a batch norm has, and that of a saturated tanh."""
        if truth is own:
            # With no more exact run, only its size beside the others can show it.
            return (
                root_mean_square(own) <= math.sqrt(torch.finfo(own.dtype).eps) * self._largest_scale
            )
        return root_mean_square(truth) <= root_mean_square(own - truth)

    @cached_property
    def _largest_scale(self) -> float:
        """With none at all, it is that of the upstream gradient, a little."""
        return max(map(root_mean_square, self._gradients.values())) or _VANISHED_SHARE


def _totals(tensor: torch.Tensor) -> torch.Tensor:
    """The sizes of its sum, and of each row's or plane's, since the first may be small by luck."""
    count = math.prod(tensor.shape[: min(2, max(tensor.dim() - 1, 0))]) if tensor.numel() else 1
    sums = tensor.reshape(count, tensor.numel() // count).nansum(1).double()
    return torch.cat([sums.sum()[None], sums]).abs()
