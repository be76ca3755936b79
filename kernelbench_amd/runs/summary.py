"""The table that ends a run. docs/reference.md defines its columns."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from tabulate import tabulate

from ..files.text import one_line
from ..results import LOW_OWN_SHARE, MeasuredBy, Result, Status
from ..tasks.task import OPTIONAL_LEVELS
from .metrics import is_faster_than, is_passed
from .run import NOT_JUDGED, Run, is_submitted, level_of
from .run_plan import RunPlan

_FAST_P = (0, 1, 2)


def summary_lines(results: Sequence[Result], plan: RunPlan | None = None) -> list[str]:
    """The table counts the rows. With the `plan`, what has no row is counted under it."""
    by_task: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        by_task[result.task].append(result)
    invalid = {r.task for r in results if r.status == Status.INVALID_TASK}
    by_level: dict[str, list[list[Result]]] = defaultdict(list)
    for task, samples in by_task.items():
        if task not in invalid:
            by_level[one_line(level_of(task))].append(samples)
    if len(by_level) > 1:
        by_level["all"] = [
            s for name, level in by_level.items() if name not in OPTIONAL_LEVELS for s in level
        ]
    is_timed = any(result.target in ("rocm", "cuda") for result in results)
    rows = [[level, *_figures(tasks, is_timed)] for level, tasks in by_level.items()]
    for level, tasks in by_level.items():
        if 0 < len(submitted := _submitted(tasks)) < len(tasks):
            rows.append([level, *_figures(submitted, is_timed)])
    headers = [
        "level",
        "tasks",
        "submitted",
        "compiled",
        "correct",
        *(f"fast_{p}" for p in _FAST_P),
    ]
    table = tabulate(rows, headers, disable_numparse=True, stralign="right").splitlines()
    if len(rows) > len(by_level):
        table.insert(len(by_level) - len(rows), "Over only the submitted tasks:")
    counts = Counter(result.status for result in results)
    return [
        *table,
        "",
        ", ".join(f"{counts[status]} {status}" for status in Status if counts[status]),
        *_both_rates(Run("", list(results), plan=plan), invalid),
        *_notes(results, by_task, invalid, is_timed),
    ]


def _submitted(tasks: list[list[Result]]) -> list[list[Result]]:
    return [samples for samples in tasks if any(map(is_submitted, samples))]


def _both_rates(run: Run, invalid: set[str]) -> Iterator[str]:
    valid = {task: samples for task, samples in run.samples.items() if task not in invalid}
    usual = [samples for task, samples in valid.items() if level_of(task) not in OPTIONAL_LEVELS]
    tasks = usual or list(valid.values())
    if count := run.gaps(valid).not_judged:
        yield (
            f"Submitted and {NOT_JUDGED}: {count}. The table leaves them out. In the next line "
            "they count, and earn nothing."
        )
    if submitted := _submitted(tasks):
        correct = sum(any(map(is_passed, samples)) for samples in submitted)
        yield (
            f"Correct: {correct} of {len(submitted)} submitted tasks "
            f"({correct / len(submitted):.1%}), and {correct} of {len(tasks)} tasks in all "
            f"({correct / len(tasks):.1%})."
        )


def _figures(tasks: list[list[Result]], is_timed: bool) -> list[str]:
    def tally(holds: Callable[[Result], bool]) -> int:
        return sum(any(map(holds, samples)) for samples in tasks)

    def fast(p: float) -> str:
        if p and not is_timed:
            return "n/a"
        count = tally(is_faster_than(p))
        return f"{count / len(tasks):.1%}"

    return [
        str(len(tasks)),
        str(tally(is_submitted)),
        str(tally(lambda result: result.compiled)),
        str(tally(is_passed)),
        *map(fast, _FAST_P),
    ]


def _notes(
    results: Sequence[Result], by_task: dict[str, list[Result]], invalid: set[str], is_timed: bool
) -> list[str]:
    notes = []
    if any(len(samples) > 1 for samples in by_task.values()):
        notes.append("A task counts by its best sample here. The leaderboard averages over them.")
    if invalid:
        correct = len({r.task for r in results if r.status == Status.PASSED})
        notes.append(
            f"Left out as invalid: {len(invalid)} of {len(by_task)} tasks. Over KernelBench's "
            f"denominator, which keeps them, {correct}/{len(by_task)} are correct "
            f"({correct / len(by_task):.1%})."
        )
    flagged = {
        "full_size": "Passed at reduced size, and would break at full size",
        "not_checked": "Passed, with something that was not checked at real size",
        "sanitizer": "Passed, with a fault that the sanitizer found harmless",
    }
    for kind, words in flagged.items():
        passes = (result for result in results if result.status == Status.PASSED)
        if count := sum(any(f["kind"] == kind for f in r.findings) for r in passes):
            notes.append(f"{words}: {count}. See the rows' `{kind}` findings.")
    if not is_timed:
        notes.append("The cpu target takes no times, so it gives no speedups.")
    elif reduced := sum(r.size == "small" and r.speedup is not None for r in results):
        notes.append(f"Timed at reduced size, so not comparable with KernelBench's: {reduced}.")
    if outside := sum(result.measured_by == MeasuredBy.OUTSIDE for result in results):
        notes.append(
            f"Timed from outside, so the speedup may be too low: {outside}. "
            "See the rows' `not_replayed` findings."
        )
    if low := sum(result.has_low_own_share for result in results):
        notes.append(
            f"Passed, with under {LOW_OWN_SHARE:.0%} of the device's time in its own kernels: "
            f"{low}. See the column `own_share`."
        )
    gaps = sorted({gap for result in results for gap in result.confinement_gaps})
    return notes + [f"WARNING: submissions ran without full confinement: {gap}." for gap in gaps]
