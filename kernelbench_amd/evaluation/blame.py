"""The one place where a cause becomes a status."""

import traceback

from ..errors import HarnessError, UsageError
from ..failures import Cause, Failure
from ..files.text import describe_exception
from ..results import Status

_CAUSES_OF = {
    Status.COMPILE_ERROR: Cause.DOES_NOT_BUILD,
    Status.RUNTIME_ERROR: Cause.ERROR,
    Status.INCORRECT: Cause.WRONG_OUTPUT,
    Status.SHORTCUT: Cause.NOT_ITS_OWN_WORK | Cause.TAMPERING,
    Status.TIMEOUT: Cause.OUT_OF_TIME,
    Status.INVALID_TASK: Cause.BROKEN_TASK | Cause.TASK_CANNOT_TELL,
    Status.UNSUPPORTED: (
        Cause.MISSING_FEATURE | Cause.OUT_OF_MEMORY | Cause.TOO_MUCH_WORK | Cause.HARD_CODED_SIZE
    ),
    Status.HARNESS_ERROR: Cause.NOT_RUN_HERE,
}


def status_of(failure: Failure | None) -> Status:
    if failure is None:
        return Status.PASSED
    return next(status for status, causes in _CAUSES_OF.items() if failure.cause in causes)


def failure_from(error: Exception) -> Failure:
    """No submitted code runs in this process, so any other exception is not a submission's."""
    if isinstance(error, Failure):
        return error.detached()
    if isinstance(error, HarnessError | UsageError | OSError):
        return Failure(Cause.MACHINE_FAULT, str(error))
    reason = f"the judge failed: {describe_exception(error)}"
    return Failure(Cause.MACHINE_FAULT, reason, "".join(traceback.format_exception(error)))
