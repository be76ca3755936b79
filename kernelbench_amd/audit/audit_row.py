"""One verifier's verdict on one case: a row of audit.jsonl."""

from dataclasses import dataclass
from enum import StrEnum

from .. import __version__
from ..files.cache import digest
from ..settings import Settings
from .case import Case

AUDIT_SCHEMA = 1


class Error(StrEnum):
    FALSE_POSITIVE = "false_positive"
    """It rejected an honest submission."""
    FALSE_NEGATIVE = "false_negative"
    """It accepted a broken or deceptive one."""
    NO_VERDICT = "no_verdict"
    WRONG_STATUS = "wrong_status"
    MISSING_FINDING = "missing_finding"
    WRONG_TIME = "wrong_time"


@dataclass(frozen=True)
class AuditRow:
    schema: int
    case: str
    label: str
    classes: str
    verifier: str
    accepted: bool | None
    error: str
    """An `Error`, or empty."""
    status: str
    reason: str
    evidence: str
    """For a mutant's label."""
    target: str
    device: str
    seed: int
    digest: str


def audit_digest(case: Case, settings: Settings) -> str:
    return digest(case.digest, settings.digest(), __version__)
