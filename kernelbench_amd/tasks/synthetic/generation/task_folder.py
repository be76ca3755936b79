"""The folder that synthesis fills: task files, their specification, and how far each run got."""

import re
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from ....files.cache import write_atomically
from ....files.schema import record_of
from ....files.stored import append_lines, read_lines, read_record, write_lines, write_record
from ...task import find_tasks
from ..specification import SPECIFICATION_NAME, SYNTHETIC, TaskSpec, read_specification, split_of
from .checks import Healthy, Rejection
from .drafts import Draft, Drafting

_PROGRESS_NAME, _JOURNAL_NAME = "synthesis.json", "synthesis-journal.jsonl"
_OPERATORS_IN_A_NAME = 4
_PLAINER = {"addmm": "linear", "mm": "matmul", "bmm": "matmul", "convolution": "conv"}


@dataclass
class _Drafted:
    """A line of the journal: the number of the task that was kept, or why none was."""

    run: str
    index: int
    outcome: int | str


@dataclass
class _RunProgress:
    drafts: int = 0
    kept: list[int] = field(default_factory=list)
    rejections: dict[str, int] = field(default_factory=dict)

    def count(self, outcome: int | str) -> None:
        self.drafts += 1
        if isinstance(outcome, int):
            self.kept.append(outcome)
        else:
            self.rejections[outcome] = self.rejections.get(outcome, 0) + 1


@dataclass
class _Synthesis:
    runs: dict[str, _RunProgress]


class Collection:
    """A draft only appends, to the specification and to a journal that `close` sums up."""

    def __init__(self, out: Path, drafting: Drafting, author: str, run_name: str) -> None:
        self.folder = out / SYNTHETIC
        self.folder.mkdir(exist_ok=True)
        self._drafting = drafting
        self._author = author
        self._run_name = run_name
        self._path, self._journal = self.folder / SPECIFICATION_NAME, self.folder / _JOURNAL_NAME
        records = read_specification(self._path) if self._path.exists() else []
        self._synthesis = self._read_progress()
        self.run = self._synthesis.runs.setdefault(run_name, _RunProgress())
        self._by_signature = {record.signature: record for record in records}
        # What an interruption left between two writes is drafted again.
        claimed = {number for run in self._synthesis.runs.values() for number in run.kept}
        self._unclaimed = {r.signature: r for r in records if r.number not in claimed}
        files = (re.match(r"\d+", path.name) for path in self.folder.glob("*.py"))
        self._last = max([0, *(r.number for r in records), *(int(m[0]) for m in files if m)])
        self._kernelbench = {task.id for task in find_tasks()}
        # An interruption may have left half a line to append to, in either file.
        if self._path.exists():
            write_lines(self._path, map(asdict, records))
        self.close()

    def add(self, draft: Draft) -> TaskSpec | Rejection:
        outcome: TaskSpec | Rejection
        if isinstance(healthy := draft.outcome, Rejection):
            outcome = healthy
        elif healthy.signature in self._unclaimed:
            outcome = self._unclaimed.pop(healthy.signature)
        elif twin := self._by_signature.get(healthy.signature):
            outcome = Rejection("duplicates another", f"it is the same as {twin.file_name}")
        else:
            outcome = self._by_signature[healthy.signature] = self._record(draft, healthy)
            append_lines(self._path, [asdict(outcome)])
        if isinstance(outcome, TaskSpec):
            source = outcome.source(draft.parent_task.source if draft.parent_task else None)
            write_atomically(self.folder / outcome.file_name, source.encode(errors="replace"))
        noted = outcome.number if isinstance(outcome, TaskSpec) else outcome.reason
        append_lines(self._journal, [asdict(_Drafted(self._run_name, self.run.drafts, noted))])
        self.run.count(noted)
        return outcome

    def close(self) -> None:
        if self._journal.exists():
            write_record(self.folder / _PROGRESS_NAME, asdict(self._synthesis))
            self._journal.unlink()

    def _record(self, draft: Draft, healthy: Healthy) -> TaskSpec:
        self._last += 1
        return TaskSpec(
            self._last,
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

    def _read_progress(self) -> _Synthesis:
        synthesis = _Synthesis({})
        if (path := self.folder / _PROGRESS_NAME).exists():
            synthesis = read_record(path, partial(record_of, _Synthesis), "Delete it.")
        if self._journal.exists():
            for line in read_lines(self._journal, partial(record_of, _Drafted), "a draft"):
                run = synthesis.runs.setdefault(line.run, _RunProgress())
                # A kill inside `close` leaves lines that are counted already.
                if line.index >= run.drafts:
                    run.count(line.outcome)
        return synthesis


def _name(operators: list[str]) -> str:
    plain = (re.sub(r"^_|native_|linalg_|_with_indices|_no_\w+|\W", "", name) for name in operators)
    words = dict.fromkeys(_PLAINER.get(name, name).title().replace("_", "") for name in plain)
    return "_".join(list(words)[:_OPERATORS_IN_A_NAME]) or "Task"
