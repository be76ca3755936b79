"""A submission that is named by its own path, and not found in a folder."""

import os
import re
from pathlib import Path

from ..errors import UsageError
from ..files.text import one_line
from ..files.yaml_files import did_you_mean
from .file_types import ENTRY_SUFFIXES, SOLUTION_SUFFIX, SOURCE_SUFFIXES, file_type
from .listing import list_folder
from .submission import SourceTree

_LEVEL_FOLDER = re.compile(r"level[\W_]?\d+|synthetic", re.IGNORECASE)
_SUFFIXES = (*ENTRY_SUFFIXES, SOLUTION_SUFFIX)


def tree_around(path: Path, task_path: Path | None = None) -> tuple[SourceTree, str]:
    """The files that it may use, and its own path among them.

    The task's file is left out, since a submission never sees the reference.
    """
    require_a_submission(path)
    # The files that it needs lie beside it, and not beside a link to it.
    real = _real(path)
    root = real.parent.parent if _LEVEL_FOLDER.fullmatch(real.parent.name) else real.parent
    entry = str(real.relative_to(root))
    try:
        paths = list_folder(root).sources
    except UsageError:
        # It lies in a vast folder, such as a home.
        beside = (p for p in real.parent.glob("*") if p.suffix in SOURCE_SUFFIXES)
        paths = [str(p.relative_to(root)) for p in beside if p.is_file() and not p.is_symlink()]
    reference = os.path.relpath(task_path, root) if task_path else None
    return SourceTree(root, {entry, *(each for each in paths if each != reference)}), entry


def _real(path: Path) -> Path:
    """A downloaded dataset's solution is often a link to a file that is named by its hash."""
    if file_type(path.name) == SOLUTION_SUFFIX:
        return Path(os.path.realpath(path.parent), path.name)
    return Path(os.path.realpath(path))


def require_a_submission(path: Path) -> None:
    if not os.path.exists(path):
        nearest = did_you_mean(path.name, [each.name for each in path.parent.glob("*")])
        problem = f"{path} does not exist. Check its path.{nearest}"
    elif path.is_dir():
        problem = f"{path} is a folder. Name one file, or use `kernelbench-amd score` for all."
    elif not path.is_file() or file_type(str(_real(path))) not in _SUFFIXES:
        problem = f"{path} is not a submission. Give a .py or a .hip file, or a solution's .json."
    elif not os.access(path, os.R_OK):
        problem = f"cannot read {path}. Check its permissions."
    else:
        return
    raise UsageError(one_line(problem))
