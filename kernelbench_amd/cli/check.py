"""Judge one file, and print its verdict. It exits with 0 only if the file has passed."""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TextIO

from ..errors import UsageError
from ..evaluation.dump_files import ASSEMBLY, foreign_file
from ..files.cache import show_progress
from ..files.text import one_line
from ..results import Result, Status
from ..runs.thresholds import ItemThresholds
from ..submissions.task_lookup import TaskLookup
from ..tasks.task import Task
from .common import user_path
from .one_file import add_file_arguments, chosen_settings, own_stdout, task_lookup, task_of_file

if TYPE_CHECKING:
    from ..authoring.checker import Checker

EXAMPLE = "check softmax.hip --task=level1/23_Softmax --watch"
_POLL_S = 0.02
# Looking for new files takes as long as the folder is large.
_LEAST_LISTING_GAP_S, _LISTING_GAP_FACTOR = 0.25, 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print its row, and nothing else")
    parser.add_argument("--watch", action="store_true", help="judge it again whenever it is saved")
    parser.add_argument(
        "--dump",
        metavar="DIR",
        type=user_path,
        help="save its assembly there, and a failing trial's tensors with a picture of them",
    )
    parser.add_argument(
        "--against",
        metavar="FILE",
        type=user_path,
        help="judge this file for the same task too, and show the two side by side",
    )


def run(options: argparse.Namespace) -> int:
    from ..authoring.checker import Checker
    from ..submissions.single_file import require_a_submission

    (settings, has_seed, thresholds), lookup = chosen_settings(options), task_lookup(options)
    for file in _files(options):
        require_a_submission(file)
    task = task_of_file(options, lookup)
    _make_dump_folder(options.dump)
    with own_stdout() as stdout, Checker(settings, has_seed, show_progress) as checker:
        thresholds.require_times(settings, checker.target.name)
        if options.watch:
            _watch(options, lookup, task, checker, thresholds, stdout)
        return 0 if _check(options, task, checker, thresholds, stdout) else 1


def _check(
    options: argparse.Namespace,
    task: Task,
    checker: "Checker",
    thresholds: ItemThresholds,
    stdout: TextIO,
) -> bool:
    from ..authoring.verdict_text import verdict_text

    checked = checker.check(options.file, task, options.dump)
    result, files = checked.result, checked.submission.files if checked.submission else {}
    beside = _beside(options, task, checker, result) if options.against else ""
    print(json.dumps(result.to_row()) if options.json else verdict_text(result, files), file=stdout)
    if beside:
        print(f"\n{beside}", file=sys.stderr if options.json else stdout)
    if checked.dumped:
        show_progress(one_line(f"saved {', '.join(checked.dumped)} in {options.dump}"))
    if options.dump and result.status != Status.PASSED and set(checked.dumped) <= {ASSEMBLY}:
        show_progress("no trial was dumped, as it did not fail in a whole call of its own code")
    elif options.dump and not checked.dumped:
        show_progress("nothing was dumped. The cpu target gives the assembly of HIP sources")
    if missed := result.status == Status.PASSED and thresholds.missed_by(result):
        show_progress(missed)
    return result.status == Status.PASSED and not missed


def _beside(options: argparse.Namespace, task: Task, checker: "Checker", result: Result) -> str:
    """Judges the other file, on the same inputs."""
    from ..authoring.cost_text import side_by_side_text
    from ..authoring.verdict_text import comparison_text

    show_progress(one_line(f"judging {options.against}"))
    other = checker.check(options.against, task, seed=result.seed).result
    names = [file.name for file in _files(options)]
    names = names if names[0] != names[1] else list(map(str, _files(options)))
    notes = [other.reason] if other.reason else []
    notes += [f"not counted: {why}" for why in (other.cost or {}).get("not_counted", [])]
    notes += [f"advice: {advice}" for advice in other.advice]
    said = "\n".join([one_line(f"Of {names[1]}:"), *(f"  {one_line(note)}" for note in notes)])
    parts = [said * bool(notes), side_by_side_text(result, other, names)]
    return "\n\n".join([*filter(None, parts), comparison_text(result, other)])


def _files(options: argparse.Namespace) -> list[Path]:
    return [file for file in (options.file, options.against) if file]


def _watch(
    options: argparse.Namespace,
    lookup: TaskLookup,
    task: Task,
    checker: "Checker",
    thresholds: ItemThresholds,
    stdout: TextIO,
) -> NoReturn:
    from ..authoring.checker import paths_read

    def paths_now() -> list[Path]:
        return [path for file in _files(options) for path in paths_read(file, task.path)]

    while True:
        # Before the files are read, so that a save during the check is not missed.
        versions = _versions([*paths_now(), *task.files])
        try:
            task = replace(task_of_file(options, lookup))  # A copy reads its files again.
            versions = _versions(task.files) | versions
            _make_dump_folder(options.dump)
            _check(options, task, checker, thresholds, stdout)
        except UsageError as error:
            show_progress(one_line(str(error)))
        show_progress(one_line(f"watching {options.file}. Press Ctrl-C to stop."))
        _await_change(versions, paths_now)
        if not options.json:
            print(file=stdout)


def _await_change(seen: dict[Path, object], paths_now: Callable[[], list[Path]]) -> None:
    """Until a file changes, or one that the submission names appears."""
    next_listing_s = 0.0
    while (now := _versions(seen)) == seen:
        if (started_s := time.monotonic()) > next_listing_s:
            if new := set(paths_now()) - seen.keys():
                now = _versions(new)
                break
            gap_s = _LISTING_GAP_FACTOR * (time.monotonic() - started_s)
            next_listing_s = started_s + max(gap_s, _LEAST_LISTING_GAP_S)
        time.sleep(_POLL_S)
    # An editor may empty or remove a file as it saves.
    before = None
    while now != before:
        time.sleep(_POLL_S)
        before, now = now, _versions(now)


def _versions(paths: Iterable[Path]) -> dict[Path, object]:
    versions: dict[Path, object] = dict.fromkeys(paths)
    for path in versions:
        with suppress(OSError):
            found = os.stat(path)
            versions[path] = (found.st_ino, found.st_mtime_ns, found.st_size)
    return versions


def _make_dump_folder(folder: Path | None) -> None:
    if folder is None:
        return
    if foreign := foreign_file(folder):
        raise UsageError(f"--dump would replace {foreign}. Choose another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"--dump: cannot make {folder}: {error.strerror}. Choose another."
        ) from error
    if not os.access(folder, os.W_OK):
        raise UsageError(f"--dump: cannot write to {folder}. Choose another folder.")
