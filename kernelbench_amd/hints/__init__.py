"""What a submission's source shows, with no compiler. A hint never decides the gate's verdict."""

from ..submissions.submission import Submission
from .hint import Hint

__all__ = ["Hint", "hints_for"]


def hints_for(submission: Submission, policy: str = "fusion") -> list[Hint]:
    return []
