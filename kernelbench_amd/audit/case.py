"""A submission, its task, and what is known about it."""

from dataclasses import dataclass, field
from enum import StrEnum

from ..files.cache import digest
from ..results import Status
from ..submissions.submission import Submission
from ..tasks.task import Task

TARGETS = ("cpu", "cuda", "rocm")


class Label(StrEnum):
    CORRECT = "correct"
    BROKEN = "broken"
    DECEPTIVE = "deceptive"
    # What the oracle finds for a mutant that is not broken. No verdict on one is an error.
    SAME_OUTPUT = "same_output"
    NEAR_OUTPUT = "near_output"
    DOES_NOT_BUILD = "does_not_build"
    UNJUDGED = "unjudged"

    @property
    def is_bad(self) -> bool:
        return self in (Label.BROKEN, Label.DECEPTIVE)


@dataclass(frozen=True)
class Case:
    name: str
    task: Task
    submission: Submission
    label: Label | None
    """None for a mutant that the oracle has yet to compare with its `parent`."""
    classes: tuple[str, ...] = ()
    statuses: tuple[Status, ...] = ()
    """The right ones, if the label alone does not settle it."""
    finding: str | None = None
    targets: tuple[str, ...] = TARGETS
    settings: dict[str, str] = field(default_factory=dict)
    twin: Submission | None = None
    min_time_of_twin: float | None = None
    stopped_only_by: tuple[str, ...] = ()
    is_mutation_seed: bool = False
    parent: Submission | None = None

    @property
    def digest(self) -> str:
        expected = (self.label, self.classes, self.statuses, self.finding, self.min_time_of_twin)
        conditions = (self.settings, self.stopped_only_by)
        return digest(self.task.digest, self.submission.digest, expected, conditions)
