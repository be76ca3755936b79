"""A training run's folder: what it was started with, its checkpoints and its logs."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..files.cache import write_atomically
from ..files.text import read_text
from .configuration import Training

METRICS, ROLLOUTS = "metrics.jsonl", "rollouts.jsonl"
_RECORD, _SCHEMA = "training.json", 1
# A run that has begun may go on with other values of these.
_MAY_CHANGE = ("out", "data", "epochs", "steps", "save_every", "judge")
# The trainer writes it last.
_CHECKPOINT_STATE = "trainer_state.json"


class TrainingFolder:
    def __init__(self, settings: Training, conditions: Mapping[str, object]) -> None:
        """`conditions` are what else a resumed run must share, such as a digest of its data."""
        self.path = settings.out
        self._record = {
            "schema": _SCHEMA,
            "stage": settings.stage,
            **conditions,
            "settings": json.loads(json.dumps(asdict(settings), default=str)),
        }
        self._earlier = self._read()
        whole = dict(self._checkpoints())
        self.step = max(whole, default=0)
        self.checkpoint = whole.get(self.step)
        if self._earlier and (self.checkpoint or self._earlier.get("is_finished")):
            now, before = _identity(self._record), _identity(self._earlier)
            if changed := [name for name in now if before.get(name, now[name]) != now[name]]:
                raise UsageError(
                    f"{self.path} was trained with the {changed[0]} {before[changed[0]]}, and this "
                    f"run has {now[changed[0]]}. Give the same to go on, or choose another out."
                )

    @property
    def is_finished(self) -> bool:
        before, now = self._earlier.get("settings", {}), self._record["settings"]
        is_as_long = all(before.get(name) == now[name] for name in ("epochs", "steps"))
        return bool(self._earlier.get("is_finished")) and is_as_long

    def begin(self) -> None:
        """The steps after the last checkpoint are to be taken again, so their rows go."""
        self._save(is_finished=False)
        for name in (METRICS, ROLLOUTS):
            if (self.path / name).exists():
                lines = "".join(json.dumps(row) + "\n" for row in self.rows(name))
                write_atomically(self.path / name, lines.encode())

    def finish(self) -> None:
        self._save(is_finished=True)

    def append(self, name: str, step: int, rows: Iterable[Mapping[str, Any]]) -> None:
        with (self.path / name).open("a") as file:
            file.writelines(json.dumps({"schema": _SCHEMA, "step": step, **r}) + "\n" for r in rows)
            file.flush()
            os.fsync(file.fileno())

    def rows(self, name: str) -> Iterator[dict[str, Any]]:
        """Those up to the checkpoint."""
        if not (path := self.path / name).exists():
            return
        with path.open("rb") as file:
            for number, line in enumerate(file, start=1):
                try:
                    if line.strip() and (row := json.loads(line))["step"] <= self.step:
                        yield row
                except (ValueError, KeyError, TypeError) as error:
                    if line.endswith(b"\n"):
                        raise UsageError(
                            f"{path}, line {number}, is damaged. Delete it."
                        ) from error

    def _save(self, is_finished: bool) -> None:
        text = json.dumps({**self._record, "is_finished": is_finished}, indent=1)
        write_atomically(self.path / _RECORD, text.encode())

    def _read(self) -> dict[str, Any]:
        path = self.path / _RECORD
        if not path.exists():
            if any(self.path.glob("[!.]*")):
                raise UsageError(f"{self.path} holds other files. Set out to a new folder.")
            return {}
        try:
            record: dict[str, Any] = json.loads(read_text(path))
            if record["schema"] != _SCHEMA:
                raise UsageError(f"{path} has schema {record['schema']}. Upgrade kernelbench-amd.")
            _identity(record)
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(f"{path} is damaged ({error}). Choose another out.") from error
        return record

    def _checkpoints(self) -> Iterator[tuple[int, Path]]:
        for state in self.path.glob(f"checkpoint-*/{_CHECKPOINT_STATE}"):
            try:
                yield int(json.loads(state.read_bytes())["global_step"]), state.parent
            except (ValueError, KeyError, TypeError):
                continue  # It was being written when the run was killed.


def _identity(record: Mapping[str, Any]) -> dict[str, Any]:
    flat = {**record, **record["settings"]}
    return {k: v for k, v in flat.items() if k not in (*_MAY_CHANGE, "settings", "is_finished")}
