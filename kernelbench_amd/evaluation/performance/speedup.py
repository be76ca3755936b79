"""What the samples come to, once they are checked against what the judge itself knows."""

import math
import statistics
from dataclasses import dataclass
from typing import Any

from ..samples import HOST_NOISE_MS, Samples

# How much slower the reference may be beside the submission than alone, as a card's clock drifts.
_DRIFT_FACTOR, _DRIFT_MS = 1.1, 0.005


@dataclass(frozen=True)
class Speedup:
    value: float
    timing: dict[str, Any]
    """The row's field of that name."""
    notes: list[tuple[str, str]]


def speedup_from(samples: Samples, least_possible_ms: float) -> Speedup:
    """A time that cannot be true is replaced by the nearest one that can, with a finding."""
    clock, notes = samples.clock, []
    pairs = samples.by(clock)
    if clock == "wall":
        message = "it uses another stream or a vendor's library, so both sides get wall time"
        notes.append(("wall_clock", message))
    reference_ms, claimed_ms = map(statistics.median, (pairs.reference_ms, pairs.candidate_ms))
    candidate_ms = claimed_ms + samples.unseen_ms
    if samples.unseen_ms:
        message = f"{samples.unseen_ms:.3g} ms that it spends where events do not see were added"
        notes.append(("host_time", message))
    for least_ms, witness in (
        (claimed_ms + samples.unexplained_ms, "the judge's own clock"),
        (least_possible_ms, "the card's limits"),
    ):
        if candidate_ms < least_ms < math.inf:
            candidate_ms = least_ms
            message = f"its process reported {claimed_ms:.3g} ms, and by {witness} it took"
            notes.append(("time_corrected", f"{message} at least {least_ms:.3g} ms"))
    alone_ms = statistics.median(samples.reference_alone_ms or [math.inf])
    if reference_ms > _DRIFT_FACTOR * alone_ms + (HOST_NOISE_MS if clock == "wall" else _DRIFT_MS):
        message = f"the reference took {reference_ms:.3g} ms beside it, and {alone_ms:.3g} ms alone"
        notes.append(("time_corrected", message))
        reference_ms = alone_ms
    value = reference_ms / candidate_ms
    low, high = pairs.interval()
    timing: dict[str, Any] = {
        "clock": clock,
        "speedup_low": round(value * low, 4),
        "speedup_high": round(value * high, 4),
        **_side(samples, "reference", reference_ms),
        **_side(samples, "candidate", candidate_ms),
    }
    return Speedup(round(value, 4), timing, notes)


def _side(samples: Samples, side: str, time_ms: float) -> dict[str, Any]:
    deciding = getattr(samples.by(samples.clock), f"{side}_ms")
    lower, _, upper = statistics.quantiles(deciding, n=4, method="inclusive")
    fields: dict[str, Any] = {"ms": round(time_ms, 5), "iqr_ms": round(upper - lower, 5)}
    for clock in ("device", "wall"):
        times = getattr(getattr(samples, clock), f"{side}_ms")
        fields[f"{clock}_ms"] = round(statistics.median(times), 5)
        fields[f"{clock}_samples_ms"] = [round(time, 5) for time in times]
    return {f"{side}_{name}": value for name, value in fields.items()}
