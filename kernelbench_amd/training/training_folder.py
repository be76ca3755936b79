"""A training run's folder: what it was started with, its checkpoints and its logs."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from ..errors import UsageError
from ..files.schema import Rule, having
from ..files.stored import append_lines, read_lines, read_record, write_lines, write_record
from .configuration import Training

METRICS, ROLLOUTS = "metrics.jsonl", "rollouts.jsonl"
_RECORD = "training.json"
# A run that has begun may go on with other values of these.
_MAY_CHANGE = ("out", "data", "epochs", "steps", "save_every", "judge")
# What a run was trained with, if it began before these were settings.
_ONCE_FIXED = {"own_share_weight": 0.0}
# The trainer writes it last.
_CHECKPOINT_STATE = "trainer_state.json"


class TrainingFolder:
    def __init__(self, settings: Training, conditions: Mapping[str, object]) -> None:
        """`conditions` are what else a resumed run must share, such as a digest of its data."""
        self.path = settings.out
        self._record: dict[str, Any] = {
            "stage": settings.stage,
            **conditions,
            "settings": json.loads(json.dumps(asdict(settings), default=str)),
        }
        self._earlier = self._read()
        whole = dict(self._checkpoints())
        self.step = max(whole, default=0)
        self.checkpoint = whole.get(self.step)
        if self._earlier and (self.checkpoint or self._earlier.get("is_finished")):
            now, before = _identity(self._record), _ONCE_FIXED | _identity(self._earlier)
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
                write_lines(self.path / name, self.rows(name))

    def finish(self) -> None:
        self._save(is_finished=True)

    def append(self, name: str, step: int, rows: Iterable[Mapping[str, Any]]) -> None:
        append_lines(self.path / name, ({"step": step, **row} for row in rows))

    def rows(self, name: str) -> Iterator[dict[str, Any]]:
        """Those up to the checkpoint."""
        if (path := self.path / name).exists():
            rows = read_lines(
                path, having(step=Annotated[int, Rule(strict=True)]), "a row of a log"
            )
            yield from (row for row in rows if row["step"] <= self.step)

    def _save(self, is_finished: bool) -> None:
        write_record(self.path / _RECORD, {**self._record, "is_finished": is_finished})

    def _read(self) -> dict[str, Any]:
        path = self.path / _RECORD
        if not path.exists():
            if any(self.path.glob("[!.]*")):
                raise UsageError(f"{self.path} holds other files. Set out to a new folder.")
            return {}
        return read_record(path, having(settings=dict), "Choose another out.")

    def _checkpoints(self) -> Iterator[tuple[int, Path]]:
        for state in self.path.glob(f"checkpoint-*/{_CHECKPOINT_STATE}"):
            try:
                yield int(json.loads(state.read_bytes())["global_step"]), state.parent
            except (ValueError, KeyError, TypeError):
                continue  # It was being written when the run was killed.


def _identity(record: Mapping[str, Any]) -> dict[str, Any]:
    flat = {**record, **record["settings"]}
    return {k: v for k, v in flat.items() if k not in (*_MAY_CHANGE, "settings", "is_finished")}
