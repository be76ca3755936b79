"""The arguments and the output files of the commands that read runs."""

import argparse
import gc
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..files.cache import write_atomically
from ..runs.brief_rows import FOR_SHOWING, Detail
from ..runs.eval_results import EVAL_RESULTS_NAME, Importing, is_exported
from ..runs.lookup import load_runs, passed_over
from ..runs.run import Run
from ..runs.run_plan import PLAN_NAME
from ..runs.storage import LEADERBOARD_NAME, RESULTS_NAME
from ..runs.subset import Subset, TaskChooser
from ..tasks.task import find_tasks
from .common import user_path

if TYPE_CHECKING:
    from ..runs.ranking import Board

RUN_HELP = "a folder of results, a folder of such folders, or NAME=FOLDER"
_STANDARD_OUTPUT = "-"


def add_ranking_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", metavar="RUN", nargs="+", help=RUN_HELP)
    add_tasks_argument(parser)
    parser.add_argument(
        "--by", metavar="METRIC", help="default: fast_1, or correct_rate with no times"
    )
    parser.add_argument(
        "-k",
        "--k",
        type=_counts,
        default=(),
        metavar="K,...",
        help="for pass@k and best-of-k (default: 1, 5, 10 and the number of samples)",
    )
    add_import_arguments(parser)


def add_tasks_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tasks",
        action="append",
        default=[],
        metavar="TASK,...",
        help="count only these: a level, an id or a part of one, level1/19, level1/1-10, a glob, "
        "a file that lists some, or `submitted`",
    )


def add_import_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(f"for a RUN that is KernelBench's {EVAL_RESULTS_NAME}")
    group.add_argument("--level", type=int, metavar="N", help="if no name beside it says")
    group.add_argument(
        "--baseline-times", type=user_path, metavar="FILE", help="its baseline_time_*.json"
    )
    group.add_argument(
        "--levels", type=user_path, metavar="DIR", help="default: the packaged tasks"
    )


def importing_from(options: argparse.Namespace) -> Importing:
    return Importing(options.level, options.baseline_times, options.levels)


@contextmanager
def without_collections() -> Iterator[None]:
    """Rows have no cycles, and Python would search them all for some, again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@without_collections()
def boards_from(options: argparse.Namespace, detail: Detail = FOR_SHOWING) -> "list[Board]":
    runs = load_runs(options.runs, importing_from(options), detail)
    if note := passed_over(options.runs):
        sys.stderr.write(f"note: {note}\n")
    if "numpy" not in sys.modules:
        # The products are small, so more threads would only spin.
        os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    from ..runs.ranking import rank_runs

    subset = _subset(runs, options)
    return rank_runs(subset.runs if subset else runs, options.k, options.by, subset)


def chosen_tasks(chooser: TaskChooser, options: argparse.Namespace) -> set[str]:
    return {task for words in options.tasks for task in chooser.chosen_by(words, "--tasks")}


def _subset(runs: list[Run], options: argparse.Namespace) -> Subset | None:
    if not options.tasks and options.level is None and options.levels is None:
        return None
    chooser = TaskChooser(runs)
    choices = {}
    if options.tasks:
        choices[", ".join(options.tasks)] = chosen_tasks(chooser, options)
    # With nothing to import, these two can only be meant to choose tasks.
    if not any(run.is_imported for run in runs):
        levels = {}
        if (level := options.level) is not None:
            levels[f"level{level}"] = chooser.chosen_by(f"level{level}", "--level")
        if (folder := options.levels) is not None:
            levels[str(folder)] = _tasks_of_levels(folder, chooser)
        choices |= {words: tasks for words, tasks in levels.items() if not tasks >= chooser.tasks}
    if not choices:
        return None
    words = " within ".join(choices)
    if not (tasks := chooser.tasks.intersection(*choices.values())):
        raise UsageError(f"the runs have no task of {words}. Choose tasks with --tasks alone.")
    return Subset.of(runs, tasks, words)


def _tasks_of_levels(levels: Path, chooser: TaskChooser) -> set[str]:
    """As `score` reads it, or else as levels' names or numbers."""
    if levels.exists() or ":" in levels.name:
        return {task.id for task in find_tasks(levels)}
    words = (f"level{word}" if word.isdecimal() else word for word in str(levels).split(","))
    return chooser.chosen_by(",".join(words), "--levels")


def add_output_arguments(parser: argparse.ArgumentParser, *formats: str) -> None:
    for name in formats:
        text = "also write this, or with - print it instead of the table"
        parser.add_argument(f"--{name}", metavar="FILE", help=text)


def emit(table: str, outputs: Iterable[tuple[str | None, str]]) -> None:
    """Each output is the file that was asked for, if any, and its text."""
    wanted = [(name, text) for name, text in outputs if name is not None]
    if len({os.path.realpath(name) for name, _ in wanted}) < len(wanted):
        raise UsageError("two formats go to the same place. Give each a file of its own.")
    files = dict(wanted)
    printed = files.pop(_STANDARD_OUTPUT, table)
    write_files({user_path(name): text for name, text in files.items()})
    sys.stdout.write(printed)


def write_files(files: Mapping[Path, str]) -> None:
    for path in files:
        if _is_a_record(Path(os.path.realpath(path))):
            raise UsageError(f"{path} is part of a run, and would be lost. Choose another name.")
    for path, text in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_symlink() or (path.exists() and not path.is_file()):
                path.write_text(text, encoding="utf-8")  # Such as /dev/stdout.
            else:
                write_atomically(path, text.encode())
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}. Choose another.") from error


def _is_a_record(path: Path) -> bool:
    if not path.is_file():
        return False
    if path.name == EVAL_RESULTS_NAME:
        return not is_exported(path)
    is_in_a_run = path.with_name(RESULTS_NAME).exists()
    return is_in_a_run and path.name in (RESULTS_NAME, LEADERBOARD_NAME, PLAN_NAME)


def _counts(text: str) -> list[int]:
    parts = text.replace(",", " ").split()
    if not 0 < len(parts) <= 20 or not all(part.isdecimal() and int(part) for part in parts):
        raise argparse.ArgumentTypeError("give up to 20 whole numbers above 0, as in 1,5,10")
    return list(map(int, parts))
