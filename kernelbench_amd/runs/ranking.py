"""The leaderboard: each run's figures by level, and its rank among those that it may meet."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..errors import UsageError
from ..files.schema import SCHEMA
from ..files.yaml_files import did_you_mean
from ..results import MeasuredBy, Result, Status
from ..tasks.task import OPTIONAL_LEVELS, natural_order
from .conditions import Group, grouped
from .intervals import Estimate, estimates
from .measurement import measurement_counts, measurement_notes
from .metrics import metric_names, needs_times, scored, terms_of
from .run import Gaps, Run, level_of

ALL = "all"
_TIE_BREAKERS = ("fast_1", "correct_rate", "geomean_speedup", "compile_rate")


@dataclass(frozen=True)
class Standing:
    """One run on one level, or on all."""

    run: Run
    tasks: list[list[Result]]
    """The samples of each task that counts."""
    gaps: Gaps
    figures: dict[str, Estimate]

    def count(self, status: Status) -> int:
        return sum(result.status == status for samples in self.tasks for result in samples)

    @property
    def sample_count(self) -> int:
        return sum(map(len, self.tasks)) - self.count(Status.MISSING)

    @cached_property
    def measured(self) -> Counter[MeasuredBy]:
        return measurement_counts(self.tasks)


@dataclass(frozen=True)
class Board:
    """The ranking of one group of runs."""

    labels: dict[str, str | None]
    levels: dict[str, list[tuple[int, Standing]]]
    """Each with its rank, best first. `ALL` comes first."""
    ks: Sequence[int]
    ranked_by: str
    notes: list[str]
    has_own_types: bool = False
    """Some task computes in another type than float32, though no setting asked for one."""
    backward: bool = False

    @property
    def title(self) -> str:
        labels = self.labels
        if labels["judge"] == "KernelBench":
            return f"{labels['card'] or 'An unknown card'}, by KernelBench's own evaluator"
        place = labels["card"] or f"No GPU ({labels['arch'] or 'emulated'})"
        known = [name for name in ("target", "size", "policy") if labels[name]]
        baseline = [f"over {labels['baseline']}"] if labels["card"] else []
        types = "the tasks' own types" if self.has_own_types else labels["precision"]
        details = [f"{labels[name]} {name}" for name in known] + [types, *baseline]
        details += ["with backward passes"] * self.backward
        return f"{place}: {', '.join(filter(None, details))}"


def rank_runs(runs: Sequence[Run], ks: Sequence[int] = (), by: str | None = None) -> list[Board]:
    most = max(len(samples) for run in runs for samples in run.samples.values())
    ks = sorted({1, *(ks or [k for k in (5, 10, most) if k <= most])})
    if by is not None and by not in (names := metric_names(ks)):
        raise UsageError(
            f"--by: {by} is not a metric.{did_you_mean(by, names)} They are {', '.join(names)}."
        )
    return [_board(group, ks, by) for group in grouped(runs)]


def to_rows(boards: Sequence[Board]) -> list[dict[str, Any]]:
    """Flat, and all with the same keys."""
    return [
        {
            "schema": SCHEMA,
            "group": number,
            "level": level,
            "rank": rank,
            "run": standing.run.name,
            "partial": bool(standing.gaps),
            "tasks": len(standing.tasks),
            "samples": standing.sample_count,
            "missing": standing.count(Status.MISSING),
            "unsupported": standing.count(Status.UNSUPPORTED),
            **_columns(standing, [name for name in metric_names(board.ks) if name != "own_share"]),
            **{("device" if name == "card" else name): v for name, v in board.labels.items()},
            # These come last, as a reader of the first release's CSV may count its columns.
            **_columns(standing, ["own_share"]),
            "replayed": standing.measured[MeasuredBy.REPLAY],
            "timed_outside": standing.measured[MeasuredBy.OUTSIDE],
            "self_reported": standing.measured[MeasuredBy.SELF_REPORTED],
        }
        for number, board in enumerate(boards, start=1)
        for level, ranked in board.levels.items()
        for rank, standing in ranked
    ]


def _columns(standing: Standing, metrics: Sequence[str]) -> dict[str, float | None]:
    return {
        f"{name}{suffix}": standing.figures.get(name, [None] * 3)[index]
        for index, suffix in enumerate(("", "_low", "_high"))
        for name in metrics
    }


def _board(group: Group, ks: Sequence[int], by: str | None) -> Board:
    runs = list(group.members)
    # A task is found invalid only by a run that has a submission for it.
    invalid = {r.task for run in runs for r in run.results if r.status == Status.INVALID_TASK}
    tasks = sorted({task for run in runs for task in run.samples} - invalid, key=natural_order)
    by_level: dict[str, list[str]] = defaultdict(list)
    # Beside other levels, the whole stays comparable with KernelBench's.
    by_level[ALL] = [task for task in tasks if level_of(task) not in OPTIONAL_LEVELS] or tasks
    for task in tasks:
        level = level_of(task)
        by_level[f"{level}/" if level == ALL else level].append(task)
    is_timed = any(run.is_timed for run in runs)
    if by is None or (needs_times(by) and not is_timed):
        by = "fast_1" if is_timed else "correct_rate"
    standings = [_standings(run, by_level, ks) for run in runs]
    levels = {level: _ranked([each[level] for each in standings], by) for level in by_level}
    notes = [f"Ranked by {by}."] * (len(runs) > 1)
    notes += [f"Ranked apart: {group.apart_because}."] if group.apart_because else []
    notes += _notes([standing for _, standing in levels[ALL]], invalid, max(ks), is_timed)
    results = [result for run in runs for result in run.results]
    has_own_types = any(r.precision == "fp32" and r.has_other_floats for r in results)
    backward = any(result.backward for result in results)
    return Board(group.labels(), levels, ks, by, notes, has_own_types, backward)


def _standings(run: Run, by_level: dict[str, list[str]], ks: Sequence[int]) -> dict[str, Standing]:
    every_task = {task for tasks in by_level.values() for task in tasks}
    samples = {task: scored(run.samples_of(task)) for task in every_task}
    terms = {task: terms_of(results, ks) for task, results in samples.items() if results}

    def standing(tasks: list[str]) -> Standing:
        counted = [task for task in tasks if task in terms]
        figures = {
            name: estimate
            for name, estimate in estimates([terms[task] for task in counted]).items()
            if (run.is_timed or not needs_times(name))
            and not (run.is_imported and name == "shortcut_rate")
        }
        return Standing(run, [samples[task] for task in counted], run.gaps(tasks), figures)

    return {level: standing(tasks) for level, tasks in by_level.items()}


def _ranked(standings: list[Standing], by: str) -> list[tuple[int, Standing]]:
    def key(standing: Standing) -> list[float]:
        found = [standing.figures.get(name) for name in (by, *_TIE_BREAKERS)]
        signs = [1 if by == "shortcut_rate" else -1, *[-1] * len(_TIE_BREAKERS)]
        keys = [sign * e.value if e else math.inf for sign, e in zip(signs, found, strict=True)]
        # What is left of a run after harness errors may flatter it.
        return [standing.gaps.harness_errors > 0, *keys]

    ordered = sorted(standings, key=lambda standing: (key(standing), standing.run.name))
    keys = list(map(key, ordered))
    return [(keys.index(key(standing)) + 1, standing) for standing in ordered]


def _notes(standings: list[Standing], invalid: set[str], k: int, is_timed: bool) -> list[str]:
    notes = []
    for standing in standings:
        name = standing.run.name
        if standing.gaps:
            notes.append(f"{name} is partial: {standing.gaps}.")
        notes += measurement_notes(standing.run)
        submitted = [s for s in standing.tasks if s[0].submission is not None]
        if short := sum(len(samples) < k for samples in submitted):
            notes.append(
                f"{name} has fewer than {k} samples on {short} of its tasks, so pass@{k} and "
                f"best-of-{k} are lower bounds."
            )
        if count := standing.count(Status.UNSUPPORTED):
            notes.append(f"{name} earns nothing for what this target cannot judge: {count}.")
    if invalid:
        notes.append(f"Tasks left out of every run, as invalid: {len(invalid)}.")
    if not is_timed and standings[0].run.is_imported:
        notes.append("Speedups need KernelBench's times of the references: see --baseline-times.")
    elif not is_timed:
        notes.append("The cpu target takes no times, so it gives no speedups.")
    return notes
