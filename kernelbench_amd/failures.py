"""Why an evaluation ended early. `evaluation/blame.py` gives each cause its status."""

from enum import Flag, auto


class Cause(Flag):
    """What was observed. Nothing may choose a cause from words that a submission wrote."""

    # The submission's.
    BAD_SOURCE = auto()
    BUILD_FAILED = auto()
    IMPORT_FAILED = auto()
    EXCEPTION = auto()
    CRASH = auto()
    WRONG_OUTPUT = auto()
    NO_LAUNCH = auto()
    WORK_DONE_ELSEWHERE = auto()
    TAMPERING = auto()
    OUT_OF_TIME = auto()
    # The task's.
    BROKEN_TASK = auto()
    TASK_CANNOT_TELL = auto()
    # The target's: another target or size can judge the submission.
    MISSING_FEATURE = auto()
    OUT_OF_MEMORY = auto()
    TOO_MUCH_WORK = auto()
    HARD_CODED_SIZE = auto()
    # The machine's, or this program's.
    MACHINE_FAULT = auto()
    CARD_FAILED = auto()
    BUILD_POSTPONED = auto()

    # Groups, for `cause in Cause.GROUP`.
    DOES_NOT_BUILD = BAD_SOURCE | BUILD_FAILED | IMPORT_FAILED
    ERROR = EXCEPTION | CRASH
    NOT_ITS_OWN_WORK = NO_LAUNCH | WORK_DONE_ELSEWHERE
    WRONG_RUN = ERROR | WRONG_OUTPUT | NOT_ITS_OWN_WORK
    NOT_RUN_HERE = MACHINE_FAULT | CARD_FAILED | BUILD_POSTPONED


class Failure(Exception):
    """It is raised inside a phase of an evaluation, and passed on as a value between phases."""

    def __init__(self, cause: Cause, reason: str, log: str = "", finding: str = "") -> None:
        """With a `finding`, the reason is also listed among the row's findings, as that kind."""
        super().__init__(cause, reason, log, finding)
        self.cause = cause
        self.reason = reason
        self.log = log
        self.finding = finding

    def __str__(self) -> str:
        return self.reason

    def detached(self) -> "Failure":
        """A copy with no traceback, whose frames would keep their tensors alive."""
        return Failure(*self.args)
