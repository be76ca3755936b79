"""The folder that synthesis fills: task files, their specification, and how far each run got."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from ....errors import UsageError
from ....files.cache import write_atomically
from ....files.text import read_text
from ...task import find_tasks
from ..specification import SPECIFICATION_NAME, SYNTHETIC, TaskSpec, read_specification, split_of
from .checks import Healthy, Rejection
from .drafts import Draft, Drafting

_PROGRESS_NAME, _SCHEMA = "synthesis.json", 1
_OPERATORS_IN_A_NAME = 4
_PLAINER = {"addmm": "linear", "mm": "matmul", "bmm": "matmul", "convolution": "conv"}


class Collection:
    def __init__(self, out: Path, drafting: Drafting, author: str, run_name: str) -> None:
        self.folder = out / SYNTHETIC
        self.folder.mkdir(exist_ok=True)
        self._drafting = drafting
        self._author = author
        self._path = self.folder / SPECIFICATION_NAME
        self._records = read_specification(self._path) if self._path.exists() else []
        self._runs = self._read_progress()
        fresh = {"drafts": 0, "kept": [], "rejections": {}}
        self._run: dict[str, Any] = self._runs.setdefault(run_name, fresh)
        # What an interruption left between two writes is drafted again.
        self._unclaimed = {r.signature: r for r in self._records if not self._is_claimed(r)}
        self._kernelbench = {task.id for task in find_tasks()}

    @property
    def drafts(self) -> int:
        return int(self._run["drafts"])

    @property
    def kept(self) -> int:
        return len(self._run["kept"])

    @property
    def rejections(self) -> Counter[str]:
        return Counter(self._run["rejections"])

    def add(self, draft: Draft) -> TaskSpec | Rejection:
        outcome: TaskSpec | Rejection
        if isinstance(healthy := draft.outcome, Rejection):
            outcome = healthy
        elif healthy.signature in self._unclaimed:
            outcome = self._unclaimed.pop(healthy.signature)
        elif twin := next((r for r in self._records if r.signature == healthy.signature), None):
            outcome = Rejection("duplicates another", f"it is the same as {twin.file_name}")
        else:
            outcome = self._record(draft, healthy)
            self._records.append(outcome)
            write_atomically(self._path, "".join(r.to_line() for r in self._records).encode())
        if isinstance(outcome, Rejection):
            self._run["rejections"] = self.rejections + Counter([outcome.reason])
        else:
            source = outcome.source(draft.parent_task.source if draft.parent_task else None)
            write_atomically(self.folder / outcome.file_name, source.encode(errors="replace"))
            self._run["kept"].append(outcome.number)
        self._run["drafts"] += 1
        progress = json.dumps({"schema": _SCHEMA, "runs": self._runs})
        write_atomically(self.folder / _PROGRESS_NAME, f"{progress}\n".encode())
        return outcome

    def _record(self, draft: Draft, healthy: Healthy) -> TaskSpec:
        files = (re.match(r"\d+", path.name) for path in self.folder.glob("*.py"))
        taken = [*(record.number for record in self._records), *(int(m[0]) for m in files if m)]
        return TaskSpec(
            max(taken, default=0) + 1,
            _name(healthy.operators),
            self._drafting.mode,
            self._drafting.seed,
            draft.parent,
            split_of(draft.parent),
            draft.parent in self._kernelbench,
            self._author,
            healthy.signature,
            draft.recipe,
        )

    def _is_claimed(self, record: TaskSpec) -> bool:
        return any(record.number in run["kept"] for run in self._runs.values())

    def _read_progress(self) -> dict[str, Any]:
        if not (path := self.folder / _PROGRESS_NAME).exists():
            return {}
        try:
            progress = json.loads(read_text(path))
            if progress["schema"] != _SCHEMA:
                raise UsageError(f"{path} has a newer schema. Upgrade kernelbench-amd.")
            return dict(progress["runs"])
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(f"{path} is damaged ({error}). Delete it.") from error


def _name(operators: list[str]) -> str:
    plain = (re.sub(r"^_|native_|linalg_|_with_indices|_no_\w+|\W", "", name) for name in operators)
    words = dict.fromkeys(_PLAINER.get(name, name).title().replace("_", "") for name in plain)
    return "_".join(list(words)[:_OPERATORS_IN_A_NAME]) or "Task"
