"""A submission as plain text: its entry file and the files that it needs."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from ..errors import UsageError
from ..failures import Cause, Failure
from ..files.cache import digest
from ..files.markdown import list_lines
from ..files.text import decode, read_text
from .companions import Companions, blocks_loaded_as_files
from .file_types import SOLUTION_SUFFIX, SOURCE_SUFFIXES, file_type, intended_path, is_plain_path
from .saved_file import SavedFile, code_of
from .solution_json import ENTRY, looks_like_a_solution, solution_files
from .source_text import without_remarks
from .syntax import (
    defines_model,
    defines_model_new,
    defines_run,
    has_binding,
    has_references_name,
    mentions_kernel,
)

__all__ = ["SOURCE_SUFFIXES", "SourceTree", "Submission"]

MAX_SUBMISSION_BYTES = 4 << 20
MAX_SUBMISSION_FILES = 1024
_MAX_FILES_FROM_BLOCKS = 16
_TRITON = re.compile(r"\b(?:import|from) triton\b|\btriton\.jit\b")
_BINDS_A_MODULE = re.compile(r"PYBIND11_(?:MODULE|PLUGIN)|PyInit_|TORCH_LIBRARY")


@dataclass(frozen=True)
class Submission:
    entry: str
    """The path of the file that defines `ModelNew` or `Model`, or of the bare .hip file."""
    files: Mapping[str, str]
    """The code of each file, by its path relative to `--kernels`, less any added `.txt`."""
    notes: tuple[tuple[str, str], ...] = ()
    """Findings on how the files were read, each a kind and a message."""
    defect: str = ""
    """Why the entry file cannot compile, where reading it shows that: it is cut off, say."""

    @property
    def is_bare_hip(self) -> bool:
        return self.entry.lower().endswith(".hip")

    @property
    def entry_class(self) -> str | None:
        """The class that its entry file seems to offer. Only running it can tell for sure."""
        code = "" if self.is_bare_hip else self.files[self.entry]
        if re.search(r"\bModelNew\b", code):
            return "ModelNew"
        return "Model" if has_references_name(code) else None

    @property
    def offers_run(self) -> bool:
        return not self.is_bare_hip and defines_run(self.files[self.entry])

    @property
    def is_like_a_task(self) -> bool:
        return self.entry_class == "Model" and not any(map(mentions_kernel, self.files.values()))

    @property
    def mentions_triton(self) -> bool:
        return any(map(_TRITON.search, self.files.values()))

    @cached_property
    def digest(self) -> str:
        return digest(dict(self.files))


class SourceTree:
    """The source files under `--kernels`."""

    def __init__(self, root: Path, paths: Iterable[str]) -> None:
        self.root = root
        # Sorted so that x.py wins over x.py.txt.
        self._saved_paths = {intended_path(path): path for path in sorted(paths, reverse=True)}
        self._companions = Companions(self._saved_paths)

    def read(self, entry: str) -> Submission:
        """Raises a `Failure` for files that are too large or cannot be read."""
        return self.read_with_paths(entry)[0]

    def read_with_paths(self, entry: str) -> tuple[Submission, list[str]]:
        """Also the files that were read, under the names that they have on disk."""
        if file_type(entry) == SOLUTION_SUFFIX:
            return self._read_solution(entry)
        files: dict[str, SavedFile] = {}
        paths: dict[str, int] = {}
        pending = [entry]
        while pending:
            saved_path = pending.pop()
            if (path := intended_path(saved_path)) in files:
                continue
            files[path] = code_of(saved_path, self._text(saved_path, paths))
            pending += map(
                self._saved_paths.__getitem__, self._companions.of(path, files[path].code)
            )
        return _assembled(intended_path(entry), files), list(paths)

    def only_mentioned(self, submission: Submission) -> set[str]:
        """Its files that are submissions themselves, and that only comments name. As on disk."""
        files = submission.files
        others = {p for p, code in files.items() if p != submission.entry and _is_whole(p, code)}
        needed, pending = set(), [submission.entry] if others else []
        while pending:
            if (path := pending.pop()) in files and path not in needed:
                needed.add(path)
                pending += self._companions.of(path, without_remarks(path, files[path]))
        return {self._saved_paths[path] for path in others - needed if path in self._saved_paths}

    def _read_solution(self, entry: str) -> tuple[Submission, list[str]]:
        paths: dict[str, int] = {}

        def read_beside(name: str) -> str | None:
            saved_path = self._saved_paths.get(posixpath.join(posixpath.dirname(entry), name))
            return self._text(saved_path, paths) if saved_path else None

        return _from_solution(self._text(entry, paths), entry, read_beside), list(paths)

    def _text(self, saved_path: str, sizes: dict[str, int]) -> str:
        """`sizes` has those of the submission's files so far, and gets this one's."""
        try:
            sizes[saved_path] = (self.root / saved_path).stat().st_size
            _check_limits(saved_path, MAX_SUBMISSION_BYTES - sum(sizes.values()), len(sizes))
            return read_text(self.root / saved_path)
        except OSError as error:
            reason = f"cannot read {saved_path}: {error.strerror}. Check its permissions."
            raise Failure(Cause.MACHINE_FAULT, reason) from error


def _is_whole(path: str, code: str) -> bool:
    suffix = file_type(path)
    return defines_model(code) if suffix == ".py" else suffix == ".hip" and has_binding(code)


def _from_solution(text: str, name: str, read_beside: Callable[[str], str | None]) -> Submission:
    files = solution_files(text, name, read_beside)
    _check_limits(name, 0, len(files))
    return Submission(ENTRY, files)


def from_text(stem: str, text: str) -> Submission:
    """As if it had been saved as `stem`, with the suffix that fits it. Raises as `read` does."""
    data = text.encode(errors="replace")
    _check_limits("this text", MAX_SUBMISSION_BYTES - len(data), 1)
    if looks_like_a_solution(decode(data)):
        return _from_solution(decode(data), "the solution", lambda _: None)
    is_python = defines_model(text) or defines_run(text) or not has_binding(text)
    entry = stem + (".py" if is_python else ".hip")
    return _assembled(entry, {entry: code_of(entry, decode(data))})


def checked_source(source: str | Mapping[str, str]) -> str | Mapping[str, str]:
    """As a user's program has given it."""
    if isinstance(source, Mapping):
        source = {os.fspath(name): text for name, text in source.items()}
    parts = source.values() if isinstance(source, Mapping) else [source]
    if kinds := [type(part).__name__ for part in parts if not isinstance(part, str)]:
        raise UsageError(
            f"the source must be text, not {kinds[0]}. Read the file. For several files, give a "
            "dict from each file's name to its text."
        )
    return source


def from_source(stem: str, source: str | Mapping[str, str]) -> Submission:
    """From one text, or from several by their relative paths. Raises as `read` does."""
    return from_text(stem, source) if isinstance(source, str) else _from_files(source)


def _from_files(texts: Mapping[str, str]) -> Submission:
    files: dict[str, SavedFile] = {}
    bytes_left = MAX_SUBMISSION_BYTES
    for name, text in texts.items():
        data, path = text.encode(errors="replace"), _plain_path(name)
        bytes_left -= len(data)
        _check_limits(path, bytes_left, len(texts))
        files[path] = code_of(path, decode(data))
    folders = {str(folder) for path in files for folder in PurePosixPath(path).parents}
    if len(files) < len(texts) or not folders.isdisjoint(files):
        raise Failure(Cause.BAD_SOURCE, "two of its files or folders have one path. Rename one.")
    return _assembled(_entry_among({path: file.code for path, file in files.items()}), files)


def _plain_path(name: str) -> str:
    if not is_plain_path(path := intended_path(name.replace("\\", "/"))):
        raise Failure(
            Cause.BAD_SOURCE,
            f"{name[:100]!r} cannot be the name of one of its files. Give a short relative path "
            "with no `..`, such as kernels/relu.hip.",
        )
    return str(PurePosixPath(path))


def _entry_among(code: Mapping[str, str]) -> str:
    kinds = ((".py", defines_model_new), (".py", has_references_name), (".hip", has_binding))
    for suffix, is_entry in (*kinds, (".py", defines_run)):
        found = [path for path in code if file_type(path) == suffix and is_entry(code[path])]
        if len(found) > 1:
            reason = f"both {found[0]} and {found[1]} could be its entry file. Leave one out."
            raise Failure(Cause.BAD_SOURCE, reason)
        if found:
            return found[0]
    raise Failure(
        Cause.BAD_SOURCE,
        "it has no entry file. Add a .py file that defines ModelNew, or a .hip file with a "
        "PYBIND11_MODULE.",
    )


def _assembled(entry: str, files: dict[str, SavedFile]) -> Submission:
    code = {path: file.code for path, file in files.items()}
    notes = [note for file in files.values() for note in file.notes]
    if blocks := files[entry].cpp_blocks:
        on_disk = set(map(posixpath.basename, files))
        for name, block in blocks_loaded_as_files(code[entry], blocks).items():
            if name not in on_disk and len(code) < _MAX_FILES_FROM_BLOCKS + len(files):
                code[posixpath.join(posixpath.dirname(entry), name)] = block.in_place
                notes.append(("unwrapped", f"{name} is the code block at {list_lines([block])}"))
    # A companion may only be mentioned in a comment, so its defects are left to the compiler.
    return Submission(entry, code, tuple(notes), files[entry].defect or _unbound(entry, code))


def _unbound(entry: str, code: dict[str, str]) -> str:
    """The binding comes last, so this is how a cut between two functions shows."""
    if file_type(entry) != ".hip" or any(map(_BINDS_A_MODULE.search, code.values())):
        return ""
    return (
        "it has no PYBIND11_MODULE, so it is cut off or is not a whole submission. "
        "End it with one that binds `run` or `forward`."
    )


def _check_limits(path: str, bytes_left: int, file_count: int) -> None:
    if bytes_left < 0:
        raise Failure(
            Cause.BAD_SOURCE,
            f"with {path}, the submission's source is over the limit of "
            f"{MAX_SUBMISSION_BYTES >> 20} MiB. Submit code, not data.",
        )
    if file_count > MAX_SUBMISSION_FILES:
        raise Failure(
            Cause.BAD_SOURCE,
            f"the submission names more than the limit of {MAX_SUBMISSION_FILES:,} files. "
            "Give it a folder of its own.",
        )
