"""Whether a kernel's memory fault is blamed on it, and spares the evaluation after it."""

from ...results import Status
from ...submissions.submission import Submission
from ..check_outcome import REPORT_IT, CheckOutcome, did_not_pass, failed, ok
from ..testbed import Testbed, packaged_kernel

_CURE = (
    "Look in `dmesg` for a reset of the card, and reset it if it is still down. A faulty "
    "submission would interrupt a run here too, which --kb-resume continues. "
    f"{REPORT_IT}"
)


def wild_kernel() -> Submission:
    return packaged_kernel("wild_write.hip")


def check_fault(testbed: Testbed) -> CheckOutcome:
    row = testbed.evaluate(wild_kernel())
    if row.status != Status.RUNTIME_ERROR:
        summary = f"a write to a wild address got {row.status}, not runtime_error: {row.reason}"
        return failed(summary, REPORT_IT, row.log)
    after = testbed.evaluate(testbed.known_kernel)
    if after.status != Status.PASSED:
        return did_not_pass("after a memory fault, a known kernel", after, _CURE)
    summary = "a write to a wild address got runtime_error, and the next evaluation passed"
    return ok(summary, reason=row.reason)
