"""A ranking as tables for people, and as CSV and JSON for programs."""

import json
from collections.abc import Callable, Iterator, Sequence

from ..files.schema import SCHEMA
from ..results import MeasuredBy
from .folders import csv_text
from .intervals import Estimate
from .metrics import is_geometric
from .ranking import ALL, Board, Standing, to_rows
from .tables import Block, Heading, Table

_HEADERS = {
    "compile_rate": "compiled",
    "correct_rate": "correct",
    "kernelbench_correct_rate": "KB rule",
    "shortcut_rate": "shortcut",
    "geomean_speedup": "geomean",
    "amd_score": "AMD score",
    "own_share": "own share",
}
_LEGEND = (
    "KB rule is the correct rate by KernelBench's own tolerance. Intervals are 95%, over tasks."
)
_OWN_SHARE_LEGEND = " Own share is the part of the device's time in the submissions' own kernels."


def blocks_of(boards: Sequence[Board]) -> Iterator[Block]:
    for board in boards:
        yield Heading(board.title)
        yield from tables_of(board)
        yield from board.notes
    yield legend_of(boards)


def legend_of(boards: Sequence[Board]) -> str:
    has_share = any("own_share" in s.figures for board in boards for _, s in board.levels[ALL])
    return _LEGEND + _OWN_SHARE_LEGEND * has_share


def tables_of(board: Board) -> list[Table]:
    """Correctness, speed and sampling, each narrow enough for a terminal."""
    rates = ["correct_rate", "kernelbench_correct_rate", "compile_rate", "shortcut_rate"]
    speeds = [
        "fast_0.5",
        "fast_1",
        "fast_1.5",
        "fast_2",
        "geomean_speedup",
        "amd_score",
        "own_share",
    ]
    k = max(board.ks)
    sampled = [*(f"pass@{n}" for n in board.ks), f"best_of_{k}_fast_1", f"best_of_{k}_speedup"]
    if board.ranked_by not in (*rates, *speeds, *sampled):
        sampled.append(board.ranked_by)
    has = {name for _, standing in board.levels[ALL] for name in standing.figures}
    kinds = [rates, speeds, sampled if k > 1 or board.ranked_by in sampled else []]
    shown = [[name for name in names if name in has] for names in kinds]
    return [_table(board, names, not index) for index, names in enumerate(shown) if names]


def csv_of(boards: Sequence[Board]) -> str:
    rows = to_rows(boards)
    return csv_text(list(rows[0]), rows)


def json_of(boards: Sequence[Board]) -> str:
    groups = [{"title": b.title, "ranked_by": b.ranked_by, "notes": b.notes} for b in boards]
    return (
        json.dumps({"schema": SCHEMA, "groups": groups, "rows": to_rows(boards)}, indent=1) + "\n"
    )


def _table(board: Board, metrics: list[str], has_counts: bool) -> Table:
    with_interval = {"correct_rate", "fast_1", board.ranked_by}
    has_speeds = "fast_0.5" in metrics

    def cells(standing: Standing) -> list[str]:
        return [
            *(_shown(name, standing.figures.get(name), name in with_interval) for name in metrics),
            *[str(len(standing.tasks)), str(standing.sample_count)] * has_counts,
            *[_measured_by(standing)] * has_speeds,
        ]

    # With one level, it and the whole are the same.
    levels = list(board.levels)[1:] if len(board.levels) == 2 else board.levels
    rows = [
        [level, str(rank), _marked_name(standing), *cells(standing)]
        for level in levels
        for rank, standing in board.levels[level]
    ]
    names = [_HEADERS.get(name, name) for name in metrics]
    names += ["tasks", "samples"] * has_counts + ["measured by"] * has_speeds
    return Table(["level", "rank", "run", *names], rows, 3)


def _marked_name(standing: Standing) -> str:
    marks = ["partial"] * bool(standing.gaps)
    marks += [MeasuredBy.SELF_REPORTED] * (MeasuredBy.SELF_REPORTED in standing.measured)
    return standing.run.name + f" ({', '.join(marks)})" * bool(marks)


def _measured_by(standing: Standing) -> str:
    counts = standing.measured
    if len(counts) > 1:
        return ", ".join(f"{counts[way]} {way}" for way in MeasuredBy if counts[way])
    return str(next(iter(counts), "n/a"))


def _shown(metric: str, estimate: Estimate | None, has_interval: bool) -> str:
    if estimate is None:
        return "n/a"
    number: Callable[[float], str]
    if is_geometric(metric):
        number, unit = "{:.2f}".format, "x"
    elif metric == "amd_score":
        number, unit = "{:.1f}".format, ""
    else:
        number, unit = lambda value: f"{100 * value:.1f}", "%"
    interval = f" ({number(estimate.low)}-{number(estimate.high)})" if has_interval else ""
    return f"{number(estimate.value)}{unit}{interval}"
