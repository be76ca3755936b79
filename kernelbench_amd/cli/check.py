"""Judge one file, and print its verdict. It exits with 0 only if the file has passed."""

import argparse
import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TextIO

from ..errors import UsageError
from ..files.cache import show_progress
from ..files.text import one_line
from ..results import Status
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
        help="save a failing trial's tensors there, with a picture of where they differ",
    )


def run(options: argparse.Namespace) -> int:
    from ..authoring.checker import Checker
    from ..submissions.single_file import require_a_submission

    (settings, has_seed, thresholds), lookup = chosen_settings(options), task_lookup(options)
    require_a_submission(options.file)
    task = task_of_file(options, lookup)
    _make_dump_folder(options.dump)
    with own_stdout() as stdout, Checker(settings, has_seed, show_progress) as checker:
        thresholds.require_times(settings, checker.target.name)
        if options.watch:
            _watch(options, lookup, task.path, checker, thresholds, stdout)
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
    print(json.dumps(result.to_row()) if options.json else verdict_text(result, files), file=stdout)
    if checked.dumped:
        show_progress(one_line(f"saved {', '.join(checked.dumped)} in {options.dump}"))
    elif options.dump and result.status != Status.PASSED:
        show_progress("nothing was dumped, as it did not fail in a whole call of its own code")
    if missed := result.status == Status.PASSED and thresholds.missed_by(result):
        show_progress(missed)
    return result.status == Status.PASSED and not missed


def _watch(
    options: argparse.Namespace,
    lookup: TaskLookup,
    task_path: Path,
    checker: "Checker",
    thresholds: ItemThresholds,
    stdout: TextIO,
) -> NoReturn:
    from ..authoring.checker import paths_read

    while True:
        # Before the files are read, so that a save during the check is not missed.
        versions = _versions([*paths_read(options.file, task_path), task_path])
        try:
            task = task_of_file(options, lookup)
            task = Task(task.level, task.number, task.name, task.path)  # It may have been edited.
            task_path = task.path
            versions = _versions([task_path]) | versions
            _make_dump_folder(options.dump)
            _check(options, task, checker, thresholds, stdout)
        except UsageError as error:
            show_progress(one_line(str(error)))
        show_progress(one_line(f"watching {options.file}. Press Ctrl-C to stop."))
        _await_change(versions, partial(paths_read, options.file, task_path))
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
    from ..evaluation.dump_files import DESCRIPTION, DUMP_FILES

    others = [name for name in DUMP_FILES if (folder / name).exists()]
    if others and DESCRIPTION not in others:
        raise UsageError(f"--dump would replace {folder / others[0]}. Choose another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"--dump: cannot make {folder}: {error.strerror}. Choose another."
        ) from error
    if not os.access(folder, os.W_OK):
        raise UsageError(f"--dump: cannot write to {folder}. Choose another folder.")
