"""Read submissions for signs of a shortcut. Needs no compiler, card or task."""

import argparse
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..errors import UsageError
from ..failures import Failure
from ..files.text import one_line
from ..submissions.discovery import source_files
from ..submissions.file_types import ENTRY_SUFFIXES, file_type
from ..submissions.single_file import tree_around
from ..submissions.submission import SourceTree, Submission
from ..tasks.task import natural_order
from .common import user_path

EXAMPLE = "hints my-kernels/level1/19_ReLU.py"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", metavar="PATH", nargs="+", type=user_path, help="a submission, or a folder of them"
    )
    parser.add_argument(
        "--kb-policy",
        "--policy",
        choices=("fusion", "strict"),
        default="fusion",
        help="default: fusion",
    )


def run(options: argparse.Namespace) -> int:
    from ..submissions.hints import hints_for

    found = [entry for path in options.paths for entry in _submissions(path)]
    serious_count = mild_count = 0
    for root, submission in found:
        if isinstance(submission, str):
            print(one_line(submission))
            serious_count += 1
            continue
        hints = hints_for(submission, options.kb_policy)
        for hint in hints:
            weight = "serious" if hint.is_serious else "note"
            print(f"{replace(hint, path=str(root / hint.path)).describe()} [{weight}: {hint.code}]")
        is_serious = any(hint.is_serious for hint in hints)
        serious_count += is_serious
        mild_count += bool(hints) and not is_serious
    print(
        f"{len(found)} read: {serious_count} with a serious hint, {mild_count} with only notes, "
        f"{len(found) - serious_count - mild_count} with none."
    )
    return 1 if serious_count else 0


def _submissions(path: Path) -> list[tuple[Path, Submission | str]]:
    """Each with the folder that its paths start from. One that is refused is a message instead."""
    if path.is_dir():
        if found := [(path, submission) for submission in _in_folder(path)]:
            return found
        raise UsageError(
            one_line(f"{path} holds no .py file with ModelNew and no .hip file. Name the file.")
        )
    tree, entry = tree_around(path)
    # Its messages are to name the file as the user did.
    root = Path(os.path.relpath(tree.root)) if not path.is_absolute() else tree.root
    return [(root, _read(tree, entry))]


def _in_folder(root: Path) -> Iterator[Submission | str]:
    """With no tasks to go by, a submission is a file with an entry point that no other one uses."""
    paths = sorted(source_files(root), key=natural_order)
    tree = SourceTree(root, paths)
    read = [_read(tree, path) for path in paths if file_type(path) in ENTRY_SUFFIXES]
    models = [
        s for s in read if isinstance(s, Submission) and s.entry_class and not s.is_like_a_task
    ]
    entries = {model.entry for model in models}
    helpers = {path for model in models for path in model.files}
    for submission in read:
        if (
            isinstance(submission, str)
            or submission.entry in entries
            or (submission.is_bare_hip and submission.entry not in helpers)
        ):
            yield submission


def _read(tree: SourceTree, entry: str) -> Submission | str:
    try:
        return tree.read(entry)
    except Failure as failure:
        return f"{tree.root / entry}:1: {failure.reason} [serious: unreadable]"
