"""What a file's name says about it. Letter case does not count, nor does an added `.txt`."""

import posixpath

SOURCE_SUFFIXES = frozenset(
    {".py", ".hip", ".cu", ".cpp", ".cc", ".cxx", ".h", ".hpp", ".cuh", ".inc", ".inl"}
)
ENTRY_SUFFIXES = (".py", ".hip")


def intended_path(path: str) -> str:
    """`path` without the `.txt` that Notepad, browsers and upload forms add to `kernel.py`."""
    rest, suffix = posixpath.splitext(path)
    return rest if suffix.lower() == ".txt" and posixpath.splitext(rest)[1] else path


def file_type(path: str) -> str:
    return posixpath.splitext(intended_path(path))[1].lower()
