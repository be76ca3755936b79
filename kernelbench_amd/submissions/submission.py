"""A submission as plain text: its entry file and the files that it needs."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from ..cache import digest
from ..results import Status, Verdict
from ..source_text import live_code
from ..text import read_text

SOURCE_SUFFIXES = frozenset(
    {".py", ".hip", ".cu", ".cpp", ".cc", ".cxx", ".h", ".hpp", ".cuh", ".inc", ".inl"}
)
MAX_SUBMISSION_BYTES = 4 << 20
_WORD = re.compile(r"[\w.+-]+")
_QUOTED_SUFFIX = re.compile(r"""["'}*](\.\w+)["']""")
_IMPORT = re.compile(r"^[ \t]*(?:from|import)[ \t]+(.+)", re.MULTILINE)


@dataclass(frozen=True)
class Submission:
    entry: str
    """The path of the file that defines `ModelNew`, or of the bare .hip file."""
    files: Mapping[str, str]
    """The text of each file, by its path relative to `--kernels`."""

    @property
    def is_bare_hip(self) -> bool:
        return self.entry.lower().endswith(".hip")

    @cached_property
    def digest(self) -> str:
        return digest(dict(self.files))

    @cached_property
    def live_code(self) -> str:
        return "\n".join(live_code(path, text) for path, text in self.files.items())


class SourceTree:
    """The source files under `--kernels`, indexed so as to find each submission's companions."""

    def __init__(self, root: Path, paths: Iterable[str]) -> None:
        self.root = root
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_folder: dict[PurePosixPath, list[str]] = defaultdict(list)
        for path in paths:
            self._by_name[PurePosixPath(path).name].append(path)
            self._by_folder[PurePosixPath(path).parent].append(path)

    def read(self, entry: str) -> Submission:
        """Raises a `Verdict` for files that are too large or cannot be read."""
        files: dict[str, str] = {}
        pending = [entry]
        total_bytes = 0
        while pending:
            if (path := pending.pop()) in files:
                continue
            try:
                total_bytes += (self.root / path).stat().st_size
                if total_bytes > MAX_SUBMISSION_BYTES:
                    raise Verdict(
                        Status.COMPILE_ERROR,
                        f"the submission's source is over the limit of "
                        f"{MAX_SUBMISSION_BYTES >> 20} MiB. Submit code, not data.",
                    )
                files[path] = read_text(self.root / path)
            except OSError as error:
                reason = f"cannot read {path}: {error.strerror}. Check its permissions."
                raise Verdict(Status.HARNESS_ERROR, reason) from error
            pending += self._companions(path, files[path])
        return Submission(entry, files)

    def _companions(self, path: str, text: str) -> list[str]:
        names = set(_WORD.findall(text))
        found = []
        if path.endswith(".py"):
            modules = set(re.findall(r"\w+", " ".join(_IMPORT.findall(text))))
            names |= {f"{module}.py" for module in modules}
            # It may compute a file's name: from its own, from a stem, or by listing its folder.
            suffixes = set(_QUOTED_SUFFIX.findall(text)) - {".py"}
            stems = names | {PurePosixPath(path).stem}
            lists_its_folder = suffixes and re.search(r"glob\(|listdir\(|iterdir\(", text)
            found = [
                str(sibling)
                for sibling in map(PurePosixPath, self._by_folder[PurePosixPath(path).parent])
                if sibling.suffix in suffixes and (sibling.stem in stems or lists_its_folder)
            ]
            packages = [str(PurePosixPath(path).parent / m / "__init__.py") for m in modules]
            found += set(packages) & set(self._by_name.get("__init__.py", ()))
        for name in names & self._by_name.keys():
            found += _nearest(path, self._by_name[name])
        return found


def _nearest(origin: str, paths: list[str]) -> list[str]:
    """Those of `paths` beside `origin` or under it, else the ones that belong to no sibling."""
    folder = PurePosixPath(origin).parent
    if beside := [path for path in paths if PurePosixPath(path).parent == folder]:
        return beside
    shared = {path: len(os.path.commonpath([folder, path])) for path in paths}
    longest = max(shared.values())
    return [path for path in paths if shared[path] == longest]
