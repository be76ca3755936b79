"""Paired times of the reference and the submission: their interval, and when to stop."""

from dataclasses import dataclass, field
from statistics import median
from typing import Any

import numpy

from ..results import MeasuredBy
from ..runtime.stopwatch import RESOLUTION_MS

_LEAST_SAMPLES = 3
_MOST_SAMPLES_FACTOR = 5
# A slow kernel needs no more samples to be known as slow.
_ENOUGH_MS = 10_000
_ENOUGH_FOR_PRECISION_MS = 1000
_RESAMPLES = 1000
_CALLS_BETWEEN_INTERVALS = 10


@dataclass
class Pairs:
    reference_ms: list[float] = field(default_factory=list)
    candidate_ms: list[float] = field(default_factory=list)
    were_taken_in_turn: bool = True

    def __len__(self) -> int:
        return len(self.candidate_ms)

    def add(self, reference_ms: float, candidate_ms: float) -> None:
        self.reference_ms.append(reference_ms)
        self.candidate_ms.append(candidate_ms)

    def interval(self) -> tuple[float, float]:
        """The 95% bootstrap interval of the ratio of the medians, as multiples of that ratio."""

        def resampled(times: list[float], seed: int) -> Any:
            picks = numpy.random.default_rng(seed).integers(
                len(times), size=(_RESAMPLES, len(times))
            )
            return numpy.median(numpy.array(times)[picks], axis=1) / median(times)

        reference = resampled(self.reference_ms, 0 if self.were_taken_in_turn else 1)
        candidate = resampled(self.candidate_ms, 0)
        low, high = numpy.quantile(reference / candidate, (0.025, 0.975))
        return min(float(low), 1), max(float(high), 1)


@dataclass
class Samples:
    measured_by: MeasuredBy
    warm_up: Pairs = field(default_factory=Pairs)
    """By the wall clock."""
    counted: Pairs = field(default_factory=Pairs)
    own_ms: float = 0.0
    other_ms: float = 0.0
    """These two are of one replay: the submission's own kernels, and its other steps."""
    is_plan_whole: bool = True
    """If not, a library did work that no replay has timed."""
    baseline_ms: list[float] = field(default_factory=list)
    baseline_wall_ms: list[float] = field(default_factory=list)
    """These two are of a kernel that is the baseline in the reference's place."""

    def are_enough(self, least: int, precision: float) -> bool:
        """`precision` is the wanted half-width of the interval, as a share of the speedup."""
        pairs = self.counted
        is_slow = len(pairs) >= _LEAST_SAMPLES and sum(pairs.candidate_ms) > _ENOUGH_MS
        if is_slow or len(pairs) >= _MOST_SAMPLES_FACTOR * least:
            return True
        # An interval costs as much as a call does.
        if len(pairs) < least or (len(pairs) - least) % _CALLS_BETWEEN_INTERVALS:
            return False
        low, high = pairs.interval()
        spent_ms = sum(pairs.candidate_ms) + sum(pairs.reference_ms)
        precision = max(precision, RESOLUTION_MS / median(pairs.candidate_ms))
        return (high - low) / 2 <= precision or spent_ms > _ENOUGH_FOR_PRECISION_MS
