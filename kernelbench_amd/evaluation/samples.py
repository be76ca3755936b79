"""Paired times of the reference and the submission: which clock counts, and when to stop."""

import math
from dataclasses import dataclass, field
from statistics import median

import numpy

from ..runtime.stopwatch import RESOLUTION_MS, Clock

LEAST_SAMPLES = 3
WALL_CALLS = 5
_MOST_SAMPLES_FACTOR = 5
# A slow kernel needs no more samples to be known as slow.
_ENOUGH_MS = 10_000
_ENOUGH_FOR_PRECISION_MS = 1000
# Wall times on a virtual machine scatter by tens of microseconds.
HOST_NOISE_MS, _NOISE_SHARE = 0.1, 0.05
_RESAMPLES = 1000
_CALLS_BETWEEN_INTERVALS = 10


@dataclass
class Pairs:
    reference_ms: list[float] = field(default_factory=list)
    candidate_ms: list[float] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.candidate_ms)

    def interval(self) -> tuple[float, float]:
        """The 95% bootstrap interval of the ratio of the medians, as multiples of that ratio."""
        picks = numpy.random.default_rng(0).integers(len(self), size=(_RESAMPLES, len(self)))
        reference, candidate = (
            numpy.median(numpy.array(times)[picks], axis=1) / median(times)
            for times in (self.reference_ms, self.candidate_ms)
        )
        low, high = numpy.quantile(reference / candidate, (0.025, 0.975))
        return min(float(low), 1), max(float(high), 1)


@dataclass
class Samples:
    device: Pairs = field(default_factory=Pairs)
    wall: Pairs = field(default_factory=Pairs)
    left_the_stream: bool = False
    """Whether a timed call put work where events on the default stream may not see it."""
    unexplained_ms: float = math.inf
    """The least by which a timed call took longer, by the judge's clock, than the worker said."""
    reference_alone_ms: list[float] = field(default_factory=list)
    """Taken after the submission's process has ended."""

    def by(self, clock: Clock) -> Pairs:
        return self.device if clock == "device" else self.wall

    def add(self, clock: Clock, reference_ms: float, candidate_ms: float) -> None:
        self.by(clock).reference_ms.append(reference_ms)
        self.by(clock).candidate_ms.append(candidate_ms)

    @property
    def clock(self) -> Clock:
        """The one that the speedup is taken from."""
        return "wall" if self.left_the_stream else "device"

    @property
    def unseen_ms(self) -> float:
        """What a call takes beyond its device time, less what the reference's does, and noise."""
        if self.clock == "wall":
            return 0
        reference_gap_ms = median(self.wall.reference_ms) - median(self.device.reference_ms)
        # The host only ever adds time, and even the quickest call did all the work.
        wall_ms, device_ms = min(self.wall.candidate_ms), median(self.device.candidate_ms)
        allowed_ms = max(reference_gap_ms, 0) + HOST_NOISE_MS + _NOISE_SHARE * wall_ms
        return max(wall_ms - device_ms - allowed_ms, 0)

    def is_slow(self, clock: Clock) -> bool:
        spent_ms = sum(self.device.candidate_ms) + sum(self.wall.candidate_ms)
        return len(self.by(clock)) >= LEAST_SAMPLES and spent_ms > _ENOUGH_MS

    def are_enough(self, least: int, precision: float) -> bool:
        """`precision` is the wanted half-width of the interval, as a share of the speedup."""
        pairs = self.by(self.clock)
        if self.is_slow(self.clock) or len(pairs) >= _MOST_SAMPLES_FACTOR * least:
            return True
        # An interval costs as much as a call does.
        if len(pairs) < least or (len(pairs) - least) % _CALLS_BETWEEN_INTERVALS:
            return False
        low, high = pairs.interval()
        spent_ms = sum(pairs.candidate_ms) + sum(pairs.reference_ms)
        precision = max(precision, RESOLUTION_MS / median(pairs.candidate_ms))
        return (high - low) / 2 <= precision or spent_ms > _ENOUGH_FOR_PRECISION_MS
