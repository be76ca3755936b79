"""Excuses the elements of an answer that the reference itself gives when a near edge tips.

There is no quota. An element that no run of the reference explains is wrong.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch

from ...runtime.tensors.number_types import as_numbers, is_continuous, is_fp4_pair, is_fp8, is_index
from .choices import Guide
from .comparison import Bound, are_close, as_real
from .edge_run import EdgeRun
from .shadow_errors import RandomErrors, SixteenBits
from .traits import Traits

# By pair of runs. The two usual kinds of kernel are tried early, and the rest by chance.
_USUAL_WAYS = {1: SixteenBits.ROUNDS_TOO, 2: SixteenBits.KEEPS_MORE}
# Errors that span several steps would always jump over an answer that is only a little off.
_SPREADS = (1, 1, 1 / 64, 1, 1 / 8)
# What looks like an answer's picks may be no such thing, and must not rule out the real ones.
_PAIRS_TO_ONE_UNGUIDED = 4
_MOST_RUNS = 128
# It gives up after so many runs that explain little more. Many rows are not all unlucky at once.
_PATIENCE, _PATIENCE_WITH_MANY_ROWS, _MANY_ROWS = 40, 8, 16
_LITTLE_MORE = 0.9
# Where many edges feed each element, an answer may lie so many times as far off as the runs do.
_SPREAD_FACTOR = 4
_SHARE_OF_A_ROW = 0.25


@dataclass(frozen=True)
class Subjects:
    """One entry for each output."""

    answer: list[torch.Tensor]
    expected: list[torch.Tensor]
    truths: list[torch.Tensor]
    bounds: list[Bound]
    known: list[torch.Tensor] | None
    """Where the answer is known, if it is a sample."""


def excused(
    subjects: Subjects,
    traits: Traits,
    run: Callable[[EdgeRun], list[torch.Tensor] | None],
    seed: int,
    keeps_ties: bool,
    is_hasty: bool,
) -> list[torch.Tensor] | None:
    """What to compare the answer with, which is the answer itself wherever that is explained.

    None if nothing is in doubt. `is_hasty` is for an answer that is meant to be wrong.
    """
    guide = Guide(subjects.answer, subjects.expected, keeps_ties, traits.has_unordered_rows)
    outputs: list[_Output] = []
    counts: list[int] = []
    # An error of half a step would excuse any way to round the value whose bits are read.
    by_chance = SixteenBits.EITHER if traits.views_16_bits else SixteenBits.ANYTHING
    for number in range(_MOST_RUNS):
        pair, sign = number // 2, (1, -1)[number % 2]
        way = _USUAL_WAYS.get(pair, by_chance)
        guide.leans = pair % _PAIRS_TO_ONE_UNGUIDED != _PAIRS_TO_ONE_UNGUIDED - 1
        spread = _SPREADS[pair % len(_SPREADS)]
        errors = RandomErrors(seed + (pair << 20), sign, traits.has_64_bit_inputs, way, spread)
        candidates = run(edge_run := EdgeRun(errors, guide))
        if candidates and not edge_run.has_doubt and not outputs:
            return None
        if not outputs:
            outputs = [_Output(subjects, n, traits, guide) for n in range(len(subjects.answer))]
            _excuse_unknown(outputs, traits)
            _take(outputs, subjects.truths, guide, edge_run)
        if candidates and [c.shape for c in candidates] == [a.shape for a in subjects.answer]:
            _take(outputs, candidates, guide, edge_run)
        elements, rows = map(sum, zip(*(output.unexplained() for output in outputs), strict=True))
        counts.append(elements)
        is_many = rows >= _MANY_ROWS or edge_run.is_costly
        patience = 1 if is_hasty else _PATIENCE_WITH_MANY_ROWS if is_many else _PATIENCE
        if not counts[-1] or (
            number >= patience and counts[-1] > _LITTLE_MORE * counts[-1 - patience]
        ):
            break
    return [output.truth() for output in outputs]


class _Output:
    """Its masks have a last axis more than it has, for the codes that one element may pack."""

    def __init__(self, subjects: Subjects, number: int, traits: Traits, guide: Guide) -> None:
        self.number, self.dtype = number, subjects.answer[number].dtype
        self.actual = as_numbers(as_real(subjects.answer[number]))
        self._expected = as_numbers(as_real(subjects.expected[number]))
        self._truth = as_numbers(as_real(subjects.truths[number])).clone()
        self._bound = subjects.bounds[number]
        is_integer = is_index(self.dtype) or self.dtype in (torch.uint8, torch.int8)
        may_pack = is_integer and traits.rounds and number not in guide.rows
        self._is_packed = may_pack or is_fp4_pair(self.dtype)
        self._parts = self._split(self.actual)
        self.is_unknown = torch.zeros_like(self.actual, dtype=torch.bool)
        if subjects.known and not self.dtype.is_complex:
            self.is_unknown = ~subjects.known[number]
        self._is_explained = torch.zeros_like(self._parts, dtype=torch.bool)
        self._has_truth = torch.zeros_like(self.is_unknown)
        self._has_below, self._has_above = self._has_truth.clone(), self._has_truth.clone()
        self._spread: torch.Tensor | None = None

    def matches(self, candidate: torch.Tensor) -> torch.Tensor:
        return (
            are_close(self._parts, self._split(candidate), self._bound) | self.is_unknown[..., None]
        )

    def take(self, candidate: torch.Tensor, matches: torch.Tensor, is_open: torch.Tensor) -> None:
        self._is_explained |= (matches & is_open[..., None]) | self.is_unknown[..., None]
        self._truth = torch.where(is_open & ~self._has_truth, candidate, self._truth)
        self._has_truth |= is_open
        if is_fp8(self.dtype):
            # Near zero its steps are finer than the errors, and the runs leave gaps.
            self._has_below |= is_open & (candidate <= self.actual)
            self._has_above |= is_open & (candidate >= self.actual)
            self._is_explained |= (self._has_below & self._has_above)[..., None]

    def allow_for_sums(self, candidate: torch.Tensor, is_costly: bool) -> None:
        """With one edge behind it an element has two values. With more, no run may hit the one."""
        moved = (candidate.float() - self._expected.float()).nan_to_num_(0, 0, 0)
        if self._spread is None:
            self._spread, self._other = torch.zeros_like(moved), torch.zeros_like(moved)
            self._has_third = torch.zeros_like(self.is_unknown)
        allowed = self._bound.relative * self._expected.float().abs() + self._bound.absolute
        is_moved = moved.abs() > allowed / 4
        self._other = torch.where(is_moved & (self._other == 0), moved, self._other)
        self._has_third |= is_moved & ((moved - self._other).abs() > allowed / 4)
        self._spread = self._spread.maximum(moved.abs())
        has_third = self._other != 0 if is_costly else self._has_third
        is_summed = has_third | (_row_mean(has_third) >= _SHARE_OF_A_ROW)
        spread = self._spread.maximum(_row_mean(self._spread.square()).sqrt())
        if not is_continuous(self.dtype):
            is_summed, allowed = _row_mean(self._spread) > 0, self._step()
            if self._is_packed:
                self._is_explained |= is_summed[..., None] & self._are_neighbours(candidate)
        error = (self.actual.float() - self._expected.float()).abs()
        self._is_explained |= (is_summed & (error <= allowed + _SPREAD_FACTOR * spread))[..., None]

    def unexplained(self) -> tuple[int, int]:
        """How many elements are, and in how many rows."""
        is_wrong = ~self._is_explained.all(-1)
        rows = is_wrong.any(-1) if is_wrong.dim() > 1 else is_wrong.any()
        return int(is_wrong.sum()), int(rows.sum())

    def truth(self) -> torch.Tensor:
        truth = torch.where(self._is_explained.all(-1), self.actual, self._truth)
        return torch.view_as_complex(truth) if self.dtype.is_complex else truth

    def _split(self, tensor: torch.Tensor) -> torch.Tensor:
        if not self._is_packed:
            return tensor[..., None]
        pairs = tensor[..., None].contiguous().view(torch.uint8)
        return torch.cat([pairs & 15, pairs >> 4], -1)

    def _step(self) -> torch.Tensor:
        if not self._expected.is_floating_point():
            return torch.ones_like(self._expected)
        limits = torch.finfo(self.dtype)
        return limits.eps * self._expected.abs().clamp(min=limits.tiny)

    def _are_neighbours(self, candidate: torch.Tensor) -> torch.Tensor:
        """As int4 codes, or as fp4 ones, whose two signs meet at zero."""
        first, second = self._parts, self._split(candidate)
        return ((first - second + 1) % 16 <= 2) | ((first & 7) + (second & 7) <= 1)


def _take(
    outputs: list[_Output], candidates: list[torch.Tensor], guide: Guide, edge_run: EdgeRun
) -> None:
    """Picks count only as a whole row, and weights or codes only beside their own ids or scale."""
    is_chained = edge_run.is_chained
    numbers = [as_numbers(as_real(candidate)) for candidate in candidates]
    matches = [output.matches(numbers[output.number]) for output in outputs]
    for output in outputs:
        is_open = torch.ones_like(output.is_unknown)
        for leader in outputs:
            agrees = matches[leader.number].all(-1)
            if rows := guide.rows.get(leader.number):
                is_open &= _spread_over(_whole_rows(agrees, rows), leader, output)
            elif _is_scale_of(leader, output) and not is_chained:
                is_open &= _spread_over(agrees, leader, output)
        output.take(numbers[output.number], matches[output.number], is_open)
        if _may_be_a_sum(output, outputs, guide, is_chained):
            output.allow_for_sums(numbers[output.number], edge_run.is_costly)


def _may_be_a_sum(output: _Output, outputs: list[_Output], guide: Guide, is_chained: bool) -> bool:
    if not is_continuous(output.dtype):
        return is_chained and output.number not in guide.rows and output.dtype != torch.bool
    is_beside_ids = any(outputs[n].actual.shape == output.actual.shape for n in guide.rows)
    return is_chained or not is_beside_ids


def _excuse_unknown(outputs: list[_Output], traits: Traits) -> None:
    """In a sample, a row whose ids are not all known cannot be followed."""
    for ids in (o for o in outputs if traits.chooses and is_index(o.dtype) and o.actual.dim()):
        is_known = ~(
            ids.is_unknown.any(-1, keepdim=True) if ids.actual.dim() > 1 else ids.is_unknown
        )
        for output in outputs:
            output.is_unknown = output.is_unknown | ~_spread_over(is_known, ids, output)


def _is_scale_of(leader: _Output, output: _Output) -> bool:
    is_scale = leader.dtype.is_floating_point or leader.dtype == torch.uint8
    is_coarser = leader.actual.numel() < output.actual.numel()
    return is_scale and is_coarser and not is_continuous(output.dtype)


def _whole_rows(agrees: torch.Tensor, rows: tuple[int, ...]) -> torch.Tensor:
    if agrees.dim() == len(rows) and all(
        n in (1, m) for n, m in zip(rows, agrees.shape, strict=True)
    ):
        return (~agrees).sum_to_size(rows) == 0
    return agrees.reshape(math.prod(rows), -1).all(1)


def _spread_over(mask: torch.Tensor, leader: _Output, output: _Output) -> torch.Tensor:
    """Each element of `mask` stands for a block of `output`. All true if they do not fit."""
    shape = output.actual.shape
    if mask.numel() and output.actual.numel():
        pairs = list(zip(shape, mask.shape, strict=False))
        if mask.dim() == len(shape) and not any(n % m for n, m in pairs):
            for axis, (length, blocks) in enumerate(pairs):
                mask = mask.repeat_interleave(length // blocks, axis)
            return mask
        has_its_rows = mask.numel() == 1 or leader.actual.shape[:1] == shape[:1]
        if has_its_rows and shape.numel() % mask.numel() == 0:
            return mask.reshape(-1).repeat_interleave(shape.numel() // mask.numel()).view(shape)
    return torch.ones_like(output.is_unknown)


def _row_mean(tensor: torch.Tensor) -> torch.Tensor:
    """A vector has no rows, and each of its elements stands alone."""
    return tensor.float().mean(-1, keepdim=True) if tensor.dim() > 1 else tensor.float()
