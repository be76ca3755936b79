"""What a submission's source shows, with no compiler. A hint never decides the gate's verdict."""

from collections import Counter

from ..submission import Submission
from . import deferral, framework, kernel_use, precision, reuse, tampering, wave_width
from .hint import Hint
from .reading import Reading

__all__ = ["Hint", "hints_for"]

MAX_HINTS = 20
_MAX_HINTS_OF_ONE_CODE = 3
_CHECKS = (
    kernel_use.entry_point,
    kernel_use.borrowed_reference,
    kernel_use.kernels,
    kernel_use.unused_extension,
    framework.python_operators,
    framework.cpp_operators,
    reuse.python_state,
    reuse.cpp_state,
    deferral.threads,
    deferral.streams,
    deferral.sleeps,
    deferral.lazy_tensors,
    precision.tf32,
    precision.python_casts,
    precision.cpp_casts,
    wave_width.thirty_two_lanes,
    tampering.patches,
    tampering.suspect_names,
    tampering.suspect_calls,
    tampering.changed_inputs,
    tampering.startup_hooks,
)


def hints_for(submission: Submission, policy: str = "fusion") -> list[Hint]:
    """At most `MAX_HINTS`, the serious ones first. No text makes it raise."""
    reading = Reading(submission, policy)
    found = {*reading.gaps, *(hint for check in _CHECKS for hint in check(reading))}
    kept = []
    counts: Counter[str] = Counter()
    for hint in sorted(found, key=lambda h: (not h.is_serious, h.path, h.line, h.message)):
        counts[hint.code] += 1
        if counts[hint.code] <= _MAX_HINTS_OF_ONE_CODE:
            kept.append(hint)
    return kept[:MAX_HINTS]
