"""Paired times of the reference and the candidate, and what they come to."""

import statistics
from dataclasses import dataclass, field
from typing import Any

MIN_SAMPLES = 5
# A slow kernel needs no more samples to be known as slow.
_ENOUGH_MS = 10_000


@dataclass
class Samples:
    reference_ms: list[float] = field(default_factory=list)
    candidate_ms: list[float] = field(default_factory=list)

    def add(self, reference_ms: float, candidate_ms: float) -> None:
        self.reference_ms.append(reference_ms)
        self.candidate_ms.append(candidate_ms)

    @property
    def are_enough(self) -> bool:
        return len(self.candidate_ms) >= MIN_SAMPLES and sum(self.candidate_ms) > _ENOUGH_MS

    @property
    def speedup(self) -> float:
        return statistics.median(self.reference_ms) / statistics.median(self.candidate_ms)

    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {}
        for side, times in (("reference", self.reference_ms), ("candidate", self.candidate_ms)):
            lower, median, upper = statistics.quantiles(times, n=4, method="inclusive")
            summary[f"{side}_ms"] = round(median, 5)
            summary[f"{side}_iqr_ms"] = round(upper - lower, 5)
            summary[f"{side}_samples_ms"] = [round(time, 5) for time in times]
        return summary
