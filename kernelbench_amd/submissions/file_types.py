"""What a file's name says about it. Letter case does not count, nor does an added `.txt`."""

import posixpath
from pathlib import PurePosixPath

SOURCE_SUFFIXES = frozenset(
    {".py", ".hip", ".cu", ".cpp", ".cc", ".cxx", ".h", ".hpp", ".cuh", ".inc", ".inl"}
)
ENTRY_SUFFIXES = (".py", ".hip")
SOLUTION_SUFFIX = ".json"
_MAX_PATH_BYTES = 255


def intended_path(path: str) -> str:
    """`path` without the `.txt` that Notepad, browsers and upload forms add to `kernel.py`."""
    rest, suffix = posixpath.splitext(path)
    return rest if suffix.lower() == ".txt" and posixpath.splitext(rest)[1] else path


def file_type(path: str) -> str:
    return posixpath.splitext(intended_path(path))[1].lower()


def is_plain_path(name: str) -> bool:
    """Whether a file of this name, which anyone may have chosen, stays inside its folder."""
    path = PurePosixPath(name)
    is_inside = bool(path.parts) and not path.is_absolute() and ".." not in path.parts
    return is_inside and name.isprintable() and len(name.encode()) <= _MAX_PATH_BYTES
