"""The file to attach to a bug report. docs/doctor.md describes each field."""

import time
from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..files.stored import write_record
from ..files.text import shorten
from ..settings import Settings
from . import machine_facts
from .check_outcome import CheckOutcome, CheckState
from .redaction import Redactor

_MAX_LOG_CHARACTERS = 20_000
_UNFINISHED = (CheckState.STARTED, CheckState.NOT_STARTED)


class ReportFile:
    def __init__(self, path: Path, settings: Settings) -> None:
        if path.exists() and not path.is_file():
            # It is replaced whole, which would ruin a pipe or a device.
            raise UsageError(f"--out: {path} is not a plain file. Name one.")
        self._path = path
        self._redactor = Redactor(settings.seed)
        self._started_s = time.monotonic()
        self._started = datetime.now(UTC).isoformat(timespec="seconds")
        self._facts = self._redactor.redacted(
            {
                "versions": machine_facts.versions(),
                "system": machine_facts.system(),
                "variables": machine_facts.variables(),
                "settings": {k: value for k, value in asdict(settings).items() if k != "seed"},
            }
        )

    def write(self, outcomes: Mapping[str, CheckOutcome]) -> None:
        record = {
            "started": self._started,
            "duration_s": round(time.monotonic() - self._started_s, 1),
            "is_complete": not any(each.state in _UNFINISHED for each in outcomes.values()),
            **self._facts,
            "checks": {name: self._entry(outcome) for name, outcome in outcomes.items()},
        }
        try:
            write_record(self._path, record)
        except OSError as error:
            raise UsageError(
                f"cannot write {self._path}: {error.strerror}. Name another file with --out."
            ) from error

    def _entry(self, outcome: CheckOutcome) -> dict[str, Any]:
        entry: dict[str, Any] = self._redactor.redacted(asdict(outcome))
        # Only now, since half of a secret would not be found.
        return entry | {"state": outcome.state, "log": shorten(entry["log"], _MAX_LOG_CHARACTERS)}
