"""Where a row lies on the roofline chart, and why it can lie above the card's limit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ...results import Result, positive

# A row rounds its floor, so a rate that is got back from it is not exact.
_ROUNDING = 1.005
# Measured rates differ this much from one machine to the next.
_SAME_LIMIT = 1.03
_MEASURED_LIMIT = (
    "This card's limit was measured with a pass over memory and a matrix product, and other work "
    "can be a little faster than those. "
)
_LESS_WORK = (
    "The rate counts the reference's FLOPs and bytes, and not the kernel's. So it can exceed the "
    "limit if the kernel does less work, as by skipping zeros or folding steps together, or "
    "computes in a faster type than the task's."
)
_FORGEABLE = " The time is self-reported too, so it may be wrong."


@dataclass(frozen=True)
class Point:
    flops_per_byte: float
    tflops: float
    limit_tflops: float
    """The most that the card allows at this task's intensity, in the task's types."""
    is_memory_bound: bool
    why_above: str | None

    @property
    def share(self) -> float:
        return self.tflops / self.limit_tflops


@dataclass(frozen=True)
class Roof:
    """The line that is drawn. A part of it that no row reveals is None."""

    tb_per_s: float | None
    tflops: float | None

    @classmethod
    def over(cls, points: Sequence[Point]) -> "Roof":
        """The highest of their limits, so that a point above the line is above its own limit."""
        if not points:
            return cls(None, None)
        widest = max(points, key=lambda point: point.limit_tflops / point.flops_per_byte)
        highest = max(points, key=lambda point: point.limit_tflops)
        has_slope = any(point.is_memory_bound for point in points)
        return cls(
            widest.limit_tflops / widest.flops_per_byte if has_slope else None,
            None if highest.is_memory_bound else highest.limit_tflops,
        )

    def is_over_limit_of(self, point: Point) -> bool:
        slope = (self.tb_per_s or math.inf) * point.flops_per_byte
        return min(slope, self.tflops or math.inf) > point.limit_tflops * _SAME_LIMIT


def point_of(result: Result) -> Point | None:
    roofline = result.roofline or {}
    flops, moved_bytes, floor_ms = (
        positive(roofline.get(n)) for n in ("flops", "bytes", "floor_ms")
    )
    if not (flops and moved_bytes and floor_ms and (time_ms := result.timed("candidate_ms"))):
        return None
    rates = (flops / moved_bytes, flops / time_ms / 1e9, flops / floor_ms / 1e9)
    if not all(map(positive, (*rates, floor_ms / time_ms, moved_bytes / floor_ms))):
        return None
    is_measured = str(roofline.get("ceilings")).startswith("measured")
    why = _MEASURED_LIMIT * is_measured + _LESS_WORK + _FORGEABLE * result.is_self_reported
    is_above = floor_ms > time_ms * _ROUNDING
    return Point(*rates, roofline.get("bound") == "memory", why if is_above else None)
