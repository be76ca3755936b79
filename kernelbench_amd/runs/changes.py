"""What differs between two runs, item by item."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from ..errors import UsageError
from ..files.schema import SCHEMA
from ..files.text import shorten
from ..results import Result, Status
from ..tasks.task import natural_order
from .conditions import Conditions
from .measurement import measurement_notes
from .metrics import is_passed, merit
from .run import Run
from .tables import Block, Heading, Table

_CLOCK_RESOLUTION_MS = 0.001
_MAX_REASON_CHARACTERS = 240


class ChangeKind(StrEnum):
    BROKE = "broke"
    SLOWER = "slower"
    UNKNOWN = "unknown"
    FIXED = "fixed"
    FASTER = "faster"
    SAME = "same"


_HEADINGS = {
    ChangeKind.BROKE: "Broke",
    ChangeKind.SLOWER: "Slower",
    ChangeKind.UNKNOWN: "Not judged, by a fault of the harness or the task",
    ChangeKind.FIXED: "Fixed",
    ChangeKind.FASTER: "Faster",
}


@dataclass(frozen=True)
class Change:
    kind: ChangeKind
    old: Result
    new: Result

    @property
    def is_measured_differently(self) -> bool:
        has_speedups = self.old.speedup is not None and self.new.speedup is not None
        return has_speedups and self.old.measured_by != self.new.measured_by


@dataclass(frozen=True)
class Comparison:
    changes: list[Change]
    notes: list[str]

    def of_kind(self, *kinds: ChangeKind) -> list[Change]:
        return [change for change in self.changes if change.kind in kinds]

    def blocks(self) -> Iterator[Block]:
        for kind, heading in _HEADINGS.items():
            if found := self.of_kind(kind):
                yield Heading(f"{heading}: {len(found)}")
                yield Table(["submission", "old", "new", "why"], list(map(_cells, found)), 4)
        yield from self.notes
        counts = Counter(change.kind for change in self.changes)
        shown = [
            kind
            for kind in ChangeKind
            if counts[kind] or kind in (ChangeKind.BROKE, ChangeKind.FIXED)
        ]
        yield ", ".join(f"{counts[kind]} {kind}" for kind in shown) + "."

    def to_json(self) -> str:
        def side(result: Result) -> dict[str, object]:
            names = ("submission", "status", "speedup", "reason")
            return {name: getattr(result, name) for name in names} | result.measurement()

        changes = [
            {"kind": c.kind, "task": c.new.task, "old": side(c.old), "new": side(c.new)}
            for c in self.of_kind(*_HEADINGS)
        ]
        return json.dumps({"schema": SCHEMA, "changes": changes, "notes": self.notes}, indent=1)


def compare_runs(old: Run, new: Run, noise: float) -> Comparison:
    before, after = Conditions.of(old), Conditions.of(new)
    if conflicts := list(before.conflicts(after)):
        raise UsageError(
            f"{old.name} and {new.name} differ in {', '.join(conflicts)}, so a change would say "
            "nothing about the kernels. Score both the same way."
        )
    if not old.samples.keys() & new.samples.keys():
        raise UsageError(f"{old.name} and {new.name} have no task in common. Check the paths.")
    edited = set(before.changed_tasks(after))
    changes = [
        Change(_kind(*pair, None if task in edited else noise), *pair)
        for task in sorted(old.samples.keys() | new.samples.keys(), key=natural_order)
        for pair in _pairs(*(run.samples_of(task) for run in (old, new)))
        if any(result.submission for result in pair)
    ]
    notes = [
        f"{run.name} is partial: {gaps}." for run in (old, new) if (gaps := run.gaps(run.samples))
    ]
    if edited:
        notes.append(f"Tasks whose text changed, and whose speeds are not compared: {len(edited)}.")
    notes += [note for run in (old, new) for note in measurement_notes(run)]
    if count := sum(change.is_measured_differently for change in changes):
        notes.append(
            "Items whose two times were measured in different ways, which alone can change a "
            f"speedup: {count}."
        )
    return Comparison(changes, notes)


def _pairs(old: Sequence[Result], new: Sequence[Result]) -> Iterator[tuple[Result, Result]]:
    """By path. Files that came, went or were renamed count by the task's best."""
    by_path = {result.submission: result for result in new}
    pairs = [(result, by_path[result.submission]) for result in old if result.submission in by_path]
    yield from pairs
    best = (max(old, key=merit), max(new, key=merit))
    paired = {result.submission for result, _ in pairs}
    if not {result.submission for result in best} <= paired:
        yield best


def _kind(old: Result, new: Result, noise: float | None) -> ChangeKind:
    if Status.HARNESS_ERROR in (old.status, new.status):
        return ChangeKind.UNKNOWN
    if is_passed(old) != is_passed(new):
        if Status.INVALID_TASK in (old.status, new.status):
            return ChangeKind.UNKNOWN
        return ChangeKind.FIXED if is_passed(new) else ChangeKind.BROKE
    if noise is None:
        return ChangeKind.SAME
    if is_clearly_faster(old, new, noise):
        return ChangeKind.SLOWER
    return ChangeKind.FASTER if is_clearly_faster(new, old, noise) else ChangeKind.SAME


def is_clearly_faster(one: Result, other: Result, noise: float) -> bool:
    """An interval covers one process's scatter, and `noise` that between processes."""
    if one.speedup is None or other.speedup is None:
        return False
    times_ms = filter(None, (one.timed("candidate_ms"), one.timed("reference_ms")))
    noise = max([noise, *(_CLOCK_RESOLUTION_MS / time_ms for time_ms in times_ms)])
    least = min(one.timed("speedup_low") or one.speedup, one.speedup)
    most = max(other.timed("speedup_high") or other.speedup, other.speedup)
    return least > most and one.speedup > other.speedup * (1 + noise)


def _cells(change: Change) -> list[str]:
    old, new = change.old, change.new
    why = shorten((new if not is_passed(new) else old).reason, _MAX_REASON_CHARACTERS)
    if old.speedup and new.speedup is not None:
        why = f"{new.speedup / old.speedup - 1:+.1%} on the {new.device}"
    if change.is_measured_differently:
        why += f" ({old.measured_by}, then {new.measured_by})"
    path = new.submission or old.submission or ""
    name = path if new.task in path else f"{new.task} [{path}]"
    return [name, _outcome(old), _outcome(new), why]


def _outcome(result: Result) -> str:
    return str(result.status) if result.speedup is None else f"{result.speedup:.3f}x"
