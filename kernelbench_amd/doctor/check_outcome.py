"""What one check has found."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from ..results import Result

REPORT_IT = "Attach the report file to a bug report."
SHARING_CURE = (
    "Verdicts are still right, but large tasks are judged slowly. To share memory, mend what the "
    "reason names, or try a newer driver and runtime."
)


class CheckState(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"
    SKIPPED = "skipped"
    # These two stay in the report of a run that was cut short.
    STARTED = "started"
    NOT_STARTED = "not_started"


@dataclass(frozen=True)
class CheckOutcome:
    state: CheckState
    summary: str = ""
    cure: str = ""
    figures: dict[str, Any] = field(default_factory=dict)
    log: str = ""
    duration_s: float = 0.0

    def __post_init__(self) -> None:
        if self.state in (CheckState.FAILED, CheckState.WARNING) and not self.cure:
            raise ValueError(f"the state {self.state} needs a cure")


def ok(summary: str, **figures: Any) -> CheckOutcome:
    return CheckOutcome(CheckState.OK, summary, figures=figures)


def warning(summary: str, cure: str, **figures: Any) -> CheckOutcome:
    return CheckOutcome(CheckState.WARNING, summary, cure, figures)


def failed(summary: str, cure: str, log: str = "", **figures: Any) -> CheckOutcome:
    return CheckOutcome(CheckState.FAILED, summary, cure, figures, log)


def skipped(summary: str, cure: str = "") -> CheckOutcome:
    return CheckOutcome(CheckState.SKIPPED, summary, cure)


def did_not_pass(what: str, row: Result, cure: str = REPORT_IT) -> CheckOutcome:
    return failed(f"{what} got {row.status}: {row.reason}", cure, row.log, findings=row.findings)


def findings_of(row: Result, kind: str) -> list[str]:
    return [finding["message"] for finding in row.findings if finding["kind"] == kind]
