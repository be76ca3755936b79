"""A passed submission's speedup, its place under the roofline, and the advice that follows."""

from dataclasses import dataclass, field
from typing import Any

from ...submissions.submission import Submission
from ...tasks.sizing.sizes import Size, full_size
from ...tasks.task import Task
from ..samples import Samples
from ..worker import Worker
from .ceilings import ceilings_of
from .profile import KernelProfile, Profiler
from .roofline import Roofline
from .speedup import speedup_from


@dataclass
class Performance:
    roofline: dict[str, Any]
    speedup: float | None = None
    timing: dict[str, Any] | None = None
    profile: list[KernelProfile] | None = None
    notes: list[tuple[str, str]] = field(default_factory=list)


def performance_of(
    task: Task, size: Size, submission: Submission, samples: Samples | None, worker: Worker
) -> Performance:
    """With no card, the roofline is that of the full size on the card that is emulated."""
    if samples is None:
        return Performance(_roofline(full_size(task), worker).to_row(None))
    roofline = _roofline(size, worker)
    speedup = speedup_from(samples)
    time_ms, notes = speedup.timing["candidate_ms"], []
    if roofline.is_beaten_by(time_ms):
        message = (
            f"{time_ms:.3g} ms is less than the {roofline.floor_ms:.3g} ms that the reference's "
            "method needs on this card. So it does less work than that."
        )
        notes.append(("below_roofline", message))
    profile = None
    if worker.settings.profile:
        profiler = Profiler(task, size, submission, worker)
        profile = profiler.run()
        notes += profiler.notes
    return Performance(roofline.to_row(time_ms), speedup.value, speedup.timing, profile, notes)


def _roofline(size: Size, worker: Worker) -> Roofline:
    trace, settings = size.trace, worker.settings
    # Sizes are traced in the task's own types.
    shrink = 1 if settings.precision == "fp32" else 2
    precision = "tf32" if settings.tf32 and shrink == 1 else settings.precision
    moved_bytes, ceilings = trace.moved_bytes // shrink, ceilings_of(worker.target)
    return Roofline(trace.flops, moved_bytes, precision, ceilings, trace.narrow_flops)
