"""The verdict on one submission, and the row that stores it."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from enum import StrEnum
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

from .errors import UsageError, is_device_error
from .files.text import read_text

ROW_SCHEMA = 1


class Status(StrEnum):
    PASSED = "passed"
    INCORRECT = "incorrect"
    SHORTCUT = "shortcut"
    COMPILE_ERROR = "compile_error"
    RUNTIME_ERROR = "runtime_error"
    TIMEOUT = "timeout"
    MISSING = "missing"
    UNSUPPORTED = "unsupported"
    INVALID_TASK = "invalid_task"
    HARNESS_ERROR = "harness_error"


@dataclass(frozen=True)
class Result:
    """One row of results.jsonl. docs/results.md describes each field."""

    task: str
    submission: str | None
    status: Status
    reason: str = ""
    log: str = ""
    target: str | None = None
    device: str | None = None
    arch: str | None = None
    size: str | None = None
    size_overrides: dict[str, Any] = field(default_factory=dict)
    quick_size_overrides: dict[str, Any] | None = None
    seed: int | None = None
    policy: str | None = None
    precision: str = "fp32"
    tf32: bool = False
    baseline: str = "eager"
    compiled: bool = False
    trials: int = 0
    kernelbench_pass: bool | None = None
    speedup: float | None = None
    timing: dict[str, Any] | None = None
    environment: dict[str, Any] | None = None
    roofline: dict[str, Any] | None = None
    profile: list[dict[str, Any]] | None = None
    advice: list[str] = field(default_factory=list)
    findings: list[dict[str, str]] = field(default_factory=list)
    kernels: list[dict[str, Any]] = field(default_factory=list)
    confinement_gaps: list[str] = field(default_factory=list)
    task_digest: str | None = None
    submission_digest: str | None = None
    settings_digest: str | None = None
    build_s: float = 0.0
    wall_s: float = 0.0
    version: str | None = None

    def __post_init__(self) -> None:
        if self.speedup is not None and (self.status != Status.PASSED or self.target == "cpu"):
            raise ValueError("only a submission that passed on a GPU has a speedup")
        if self.status != Status.PASSED and not self.reason:
            raise ValueError(f"the status {self.status} needs a reason")

    def timed(self, name: str) -> float | None:
        """One figure of `timing`."""
        return positive((self.timing or {}).get(name))

    def to_row(self) -> dict[str, Any]:
        return {"schema": ROW_SCHEMA, **asdict(self), "status": self.status.value}

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Result":
        if row["schema"] != ROW_SCHEMA:
            raise ValueError(
                f"it has schema {row['schema']}, and this version reads schema {ROW_SCHEMA}; "
                "upgrade kernelbench-amd"
            )
        known = {item.name: row[item.name] for item in fields(cls) if item.name in row}
        known["status"] = status = Status(row["status"])
        known.setdefault("compiled", status in _RAN)
        for item in fields(cls):
            if item.name in known and not _is_a(known[item.name], item.type):
                raise ValueError(f"its {item.name} is {str(known[item.name])[:50]!r}")
        return cls(**known)


_RAN = (Status.PASSED, Status.INCORRECT, Status.SHORTCUT, Status.RUNTIME_ERROR, Status.TIMEOUT)


def has_lost_card(result: Result) -> bool:
    """Whether the judge's own process met an error of the card, and has to be replaced."""
    is_own_fault = result.status in (Status.HARNESS_ERROR, Status.INVALID_TASK)
    return is_own_fault and is_device_error(result.reason)


def positive(value: object) -> float | None:
    """A measured figure, or None for whatever else a file has in its place."""
    return value if isinstance(value, int | float) and 0 < value < math.inf else None


def _is_a(value: object, kind: Any) -> bool:
    if isinstance(kind, UnionType):
        return any(_is_a(value, choice) for choice in get_args(kind))
    if kind is float:
        return value == 0 or positive(value) is not None
    if get_origin(kind) is list:
        return isinstance(value, list) and all(_is_a(each, *get_args(kind)) for each in value)
    return isinstance(value, get_origin(kind) or kind)


def read_results(path: Path) -> list[Result]:
    """The rows of a results.jsonl, less a last line that an interruption cut short."""
    results = []
    lines = read_text(path).split("\n")
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            results.append(Result.from_row(json.loads(line)))
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            if isinstance(error, json.JSONDecodeError) and number == len(lines):
                break
            raise UsageError(
                f"{path}, line {number}, is not a result row ({error}). "
                "Mend or delete that line, or choose another results folder."
            ) from error
    return results
