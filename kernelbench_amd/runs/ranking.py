"""The leaderboard: each run's figures by level, and its rank among those that it may meet."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import UsageError
from ..files.schema import SCHEMA
from ..files.yaml_files import did_you_mean
from ..results import MeasuredBy, Status
from ..tasks.task import OPTIONAL_LEVELS
from .conditions import Group, grouped
from .meanings import FRACTIONS_NOTE, ranking_warning
from .metrics import is_of_passes, is_rate, metric_names, needs_times, with_noun
from .order import ranked_by, tie_notes
from .run import Run, level_of, task_order
from .standing import Scope, Standing, standings_of
from .subset import Subset
from .titles import titles_of

ALL = "all"


@dataclass(frozen=True)
class Board:
    """The ranking of one group of runs."""

    title: str
    labels: dict[str, str | None]
    levels: dict[str, list[tuple[int, Standing]]]
    """Each with its rank, best first. `ALL` comes first."""
    ks: Sequence[int]
    ranked_by: str
    notes_by_level: dict[str, list[str]]
    subset: str | None
    """The words that chose its tasks."""
    levels_apart: list[str]
    """Those that are no part of `ALL`."""

    @property
    def notes(self) -> list[str]:
        return self.notes_by_level[ALL]


def rank_runs(
    runs: Sequence[Run], ks: Sequence[int] = (), by: str | None = None, subset: Subset | None = None
) -> list[Board]:
    """With a `subset`, the `runs` are those that it has narrowed."""
    most = max(len(samples) for run in runs for samples in run.samples.values())
    ks = sorted({1, *(ks or [k for k in (5, 10, most) if k <= most])})
    if by is not None and by not in (names := metric_names(ks)):
        raise UsageError(
            f"--by: {by} is not a metric.{did_you_mean(by, names)} They are {', '.join(names)}."
        )
    groups = grouped(runs)
    titles = titles_of(groups, subset.label if subset else None)
    return [_board(*each, ks, by, subset) for each in zip(groups, titles, strict=True)]


def to_rows(boards: Sequence[Board]) -> list[dict[str, Any]]:
    """Flat, and all with the same keys."""
    metrics = metric_names(boards[0].ks)
    rates = list(filter(is_rate, metrics))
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
            "missing": standing.statuses[Status.MISSING],
            "unsupported": standing.statuses[Status.UNSUPPORTED],
            **_columns(standing, [name for name in metrics if name != "own_share"]),
            **{("device" if name == "card" else name): v for name, v in board.labels.items()},
            # New columns go last, as a reader of an earlier release's CSV may count them.
            **_columns(standing, ["own_share"]),
            "replayed": standing.measured[MeasuredBy.REPLAY],
            "timed_outside": standing.measured[MeasuredBy.OUTSIDE],
            "self_reported": standing.measured[MeasuredBy.SELF_REPORTED],
            "submitted": len(standing.submitted_tasks),
            "not_judged": standing.gaps.not_judged,
            **{f"{name}_submitted": standing.over_submitted.get(name) for name in rates},
            "ranked_by": board.ranked_by,
            "subset": board.subset,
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


def _board(
    group: Group, title: str, ks: Sequence[int], by: str | None, subset: Subset | None
) -> Board:
    runs = list(group.members)
    scopes, apart = _scopes(group, is_chosen=subset is not None)
    is_timed = any(run.is_timed for run in runs)
    untimed = by if by and needs_times(by) and not is_timed else None
    if by is None or untimed:
        by = "fast_1" if is_timed else "correct_rate"
    by_level = zip(*(standings_of(run, scopes, ks) for run in runs), strict=True)
    levels = {level: ranked_by(by, each) for level, each in zip(scopes, by_level, strict=True)}
    over = "the chosen tasks" if subset else "all the tasks"
    over = "only what passed" if is_of_passes(by) else over
    common = [f"Ranked by {by}, over {over}. {ranking_warning(by) or ''}".strip()] * (len(runs) > 1)
    common += [f"There are no times here, so {untimed} cannot rank the runs."] if untimed else []
    common += [f"Ranked apart: {group.apart_because}."] if group.apart_because else []
    common += subset.notes if subset else []
    common += _credits(runs)
    notes = {
        level: [*common, *tie_notes(by, ranked), *_notes(ranked, scopes[level], is_timed)]
        for level, ranked in levels.items()
    }
    notes[ALL] += [
        f"No figure counts {with_noun(len(run.plan.unmatched), 'file')} of {run.name} that no "
        "task matches."
        for run in runs
        if run.plan and run.plan.unmatched and not subset
    ]
    if apart:
        notes[ALL].append(
            f"The level {ALL} leaves out {' and '.join(apart)}, which KernelBench lacks."
        )
    words = subset.words if subset else None
    return Board(title, group.shared.labels(), levels, ks, by, notes, words, apart)


def _credits(runs: Sequence[Run]) -> Iterator[str]:
    names: dict[str, list[str]] = defaultdict(list)
    for run in runs:
        if run.plan and run.plan.credit:
            names[run.plan.credit].append(run.name)
    for credit, credited in names.items():
        yield "Credit" + f" for {', '.join(credited)}" * (len(credited) < len(runs)) + f": {credit}"


def _scopes(group: Group, is_chosen: bool) -> tuple[dict[str, Scope], list[str]]:
    """By level, and the levels that are no part of `ALL`."""
    # A task is found invalid only by a run that has a submission for it.
    rows = (result for run in group.members for result in run.results)
    invalid = {r.task for r in rows if r.status == Status.INVALID_TASK}
    # Each run's tasks are in order already, which makes the sorting quick.
    tasks = sorted({task: 0 for run in group.members for task in run.samples}, key=task_order)
    levels: dict[str, Scope] = defaultdict(lambda: Scope([], []))
    for task in tasks:
        level = level_of(task)
        scope = levels[f"{level}/" if level == ALL else level]
        (scope.invalid if task in invalid else scope.valid).append(task)
    ranked = {level: scope for level, scope in levels.items() if scope.valid}
    # Beside other levels, the whole stays comparable with KernelBench's.
    apart = [level for level in ranked if level in OPTIONAL_LEVELS]
    if is_chosen or len(apart) == len(ranked):
        apart = []
    parts = [scope for level, scope in levels.items() if level not in apart]
    whole = Scope([t for s in parts for t in s.valid], [t for s in parts for t in s.invalid])
    return {ALL: whole, **ranked}, apart


def _notes(ranked: list[tuple[int, Standing]], scope: Scope, is_timed: bool) -> Iterator[str]:
    standings = [standing for _, standing in ranked]
    if 0 < sum(each.gaps.harness_errors > 0 for each in standings) < len(standings):
        yield "A run with a harness error ranks after the others, whatever its figures."
    if any(each.submission_count > len(each.submitted_tasks) for each in standings):
        yield FRACTIONS_NOTE
    for standing in standings:
        yield from standing.notes
    if scope.invalid:
        yield f"Every run leaves out {with_noun(len(scope.invalid), 'invalid task')}."
    if not is_timed and standings[0].run.is_imported:
        yield "Speedups need KernelBench's times of the references: see --baseline-times."
    elif not is_timed:
        yield "The cpu target takes no times, so it gives no speedups."
