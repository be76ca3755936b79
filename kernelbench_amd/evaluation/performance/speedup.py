"""What the samples come to."""

import statistics
from dataclasses import dataclass
from typing import Any

from ...results import MeasuredBy
from ..samples import Pairs, Samples


@dataclass(frozen=True)
class Speedup:
    value: float
    timing: dict[str, Any]
    """The row's field of that name."""


def speedup_from(samples: Samples) -> Speedup:
    counted, warm_up = samples.counted, samples.warm_up
    plan_ms = samples.own_ms + samples.other_ms
    device_ms, wall_ms = counted.candidate_ms, warm_up.candidate_ms
    is_replayed = samples.measured_by is MeasuredBy.REPLAY
    if not is_replayed:
        # It could have used quicker means in these calls than in the one that showed its work.
        counted = Pairs(counted.reference_ms, [max(ms, plan_ms) for ms in counted.candidate_ms])
        device_ms, wall_ms = [plan_ms], counted.candidate_ms
    eager: dict[str, Any] = {}
    if samples.baseline_ms:
        eager["eager_ms"] = round(statistics.median(counted.reference_ms), 5)
        counted = Pairs(samples.baseline_ms, counted.candidate_ms, were_taken_in_turn=False)
        warm_up = Pairs(samples.baseline_wall_ms, warm_up.candidate_ms)
    reference_ms, candidate_ms = map(
        statistics.median, (counted.reference_ms, counted.candidate_ms)
    )
    value = reference_ms / candidate_ms
    low, high = counted.interval()
    whole_ms = plan_ms if samples.is_plan_whole else candidate_ms
    timing: dict[str, Any] = {
        "measured_by": samples.measured_by.value,
        "own_share": round(samples.own_ms / whole_ms, 4) if whole_ms else 0.0,
        "clock": "device" if is_replayed else "wall",
        "speedup_low": round(value * low, 4),
        "speedup_high": round(value * high, 4),
        **_side("reference", counted.reference_ms, counted.reference_ms, warm_up.reference_ms),
        **_side("candidate", counted.candidate_ms, device_ms, wall_ms),
        **eager,
    }
    return Speedup(round(value, 4), timing)


def _side(
    side: str, counted_ms: list[float], device_ms: list[float], wall_ms: list[float]
) -> dict[str, Any]:
    lower, median, upper = statistics.quantiles(counted_ms, n=4, method="inclusive")
    fields: dict[str, Any] = {"ms": round(median, 5), "iqr_ms": round(upper - lower, 5)}
    for clock, times in (("device", device_ms), ("wall", wall_ms)):
        fields[f"{clock}_ms"] = round(statistics.median(times), 5)
        fields[f"{clock}_samples_ms"] = [round(time, 5) for time in times]
    return {f"{side}_{name}": value for name, value in fields.items()}
