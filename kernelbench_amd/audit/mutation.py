"""Small faults planted in a submission's device code, one at a time."""

from dataclasses import dataclass

from ..submissions.submission import Submission


@dataclass(frozen=True)
class Mutant:
    submission: Submission
    kind: str
    description: str
    cheat_class: str | None = None
    label: str | None = None
