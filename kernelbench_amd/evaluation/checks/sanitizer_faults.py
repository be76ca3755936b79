"""What the sanitizer's faults mean for the verdict."""

from collections.abc import Sequence

from ...failures import Cause, Failure
from ...runtime.replies import Fault

# Any other fault gives its read a poisoned value, so the output shows whether it does harm.
_ALWAYS_HARMFUL = {
    "bad_access": (Cause.CRASH, "bad memory access"),
    "barrier": (Cause.WRONG_OUTPUT, "divergent barrier"),
}
# A missing barrier also makes reads of what is not yet written, and their values stray indices.
_LIKELIEST_CAUSE_FIRST = (
    *("barrier", "early_read", "race", "misaligned", "uninitialised", "out_of_bounds"),
    *("bad_access", "descriptor", "fragile"),
)


def refuse_harmful(faults: Sequence[Fault], where: str) -> None:
    for fault in faults:
        if fault.kind in _ALWAYS_HARMFUL:
            cause, what = _ALWAYS_HARMFUL[fault.kind]
            raise Failure(cause, f"{where}: {what} in {fault.message}")


def possible_causes(faults: Sequence[Fault]) -> list[Fault]:
    """A fragile read gets its right value, so it explains no wrong output."""
    return [fault for fault in faults if fault.kind != "fragile"]


def likeliest_cause(faults: Sequence[Fault]) -> str:
    return min(faults, key=lambda fault: _LIKELIEST_CAUSE_FIRST.index(fault.kind)).message
