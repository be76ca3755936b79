"""A passed submission's speedup, its place under the roofline, and the advice that follows."""

from dataclasses import dataclass, field
from typing import Any

from ..gate.trials import Record
from ..judge import Judge
from ..sizing.sizes import Size, full_size
from ..submissions.submission import Submission
from ..tasks import Task
from ..timing.ceilings import ceilings_of
from ..timing.roofline import Roofline
from ..timing.speedup import speedup_from
from .profile import KernelProfile, Profiler


@dataclass
class Performance:
    roofline: dict[str, Any]
    speedup: float | None = None
    timing: dict[str, Any] | None = None
    profile: list[KernelProfile] | None = None
    notes: list[tuple[str, str]] = field(default_factory=list)


def performance_of(
    task: Task, size: Size, submission: Submission, record: Record, judge: Judge
) -> Performance:
    """With no card, the roofline is that of the full size on the card that is emulated."""
    if not judge.target.is_gpu:
        return Performance(_roofline(full_size(task), judge).to_row(None))
    roofline = _roofline(size, judge)
    speedup = speedup_from(record.samples, roofline.least_possible_ms)
    time_ms, notes = speedup.timing["candidate_ms"], speedup.notes
    if roofline.is_beaten_by(time_ms):
        message = (
            f"{time_ms:.3g} ms is less than the {roofline.floor_ms:.3g} ms that the reference's "
            "method needs on this card. It does less work than that, or its time is false."
        )
        notes.append(("below_roofline", message))
    profile = None
    if judge.settings.profile:
        profiler = Profiler(task, size, submission, judge)
        profile = profiler.run()
        notes += profiler.notes
    return Performance(roofline.to_row(time_ms), speedup.value, speedup.timing, profile, notes)


def _roofline(size: Size, judge: Judge) -> Roofline:
    trace, settings = size.trace, judge.settings
    # Sizes are traced in the task's own types.
    shrink = 1 if settings.precision == "fp32" else 2
    precision = "tf32" if settings.tf32 and shrink == 1 else settings.precision
    byte_counts = (trace.moved_bytes // shrink, trace.output_bytes // shrink)
    return Roofline(trace.flops, *byte_counts, precision, ceilings_of(judge.target))
