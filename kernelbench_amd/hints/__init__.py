"""The public name of the static hints. They are implemented in `submissions.hints`."""

from collections.abc import Mapping

from ..errors import UsageError
from ..failures import Failure
from ..submissions import hints
from ..submissions.submission import Submission, checked_source, from_source

__all__ = ["hints_for"]


def hints_for(
    submission: str | Mapping[str, str] | Submission, policy: str = "fusion"
) -> list[hints.Hint]:
    """It takes the same source as `evaluate` does."""
    if not isinstance(submission, Submission):
        try:
            submission = from_source("submission", checked_source(submission))
        except Failure as failure:
            raise UsageError(failure.reason) from None
    return hints.hints_for(submission, policy)
