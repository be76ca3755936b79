"""submission.yaml, which gives tasks to files whose paths name none."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ..errors import UsageError
from ..files.schema import SCHEMA
from ..files.text import printable, shorten
from ..files.yaml_files import did_you_mean, read_mapping
from ..tasks.task import Task
from .file_types import intended_path
from .naming import TaskNames

_MANIFEST_NAME = re.compile(r"submissions?\.ya?ml(?:\.txt)?", re.IGNORECASE)
_EXAMPLE = "Write lines such as `level1/19_ReLU: my_relu.py`."
_MAX_NAME_CHARACTERS = 1000


def is_manifest(path: str) -> bool:
    return _MANIFEST_NAME.fullmatch(posixpath.basename(path)) is not None


def read_manifest(
    root: Path, found: Sequence[str], tasks: Sequence[Task], entries: Sequence[str]
) -> dict[str, Task]:
    """The task of each file that it lists. `found` has the manifests at the top of `root`."""
    if not found:
        return {}
    manifest = root / found[0]
    if len(found) > 1:
        raise UsageError(f"{root} holds {' and '.join(found)}. Keep one.")
    if not manifest.is_file() or root not in manifest.resolve().parents:
        raise UsageError(f"{manifest} must be a plain file, and not a link to one elsewhere.")
    by_id = {task.id: task for task in tasks}
    names = TaskNames(tasks)
    files = _Files(root, entries)
    mapped: dict[str, Task] = {}
    for key, value in read_mapping(manifest, SCHEMA).items():
        task_id = _as_path(key).removesuffix(".py")
        task = by_id.get(task_id) or names.match(PurePosixPath(f"{task_id}.py"))
        if task is None:
            nearest = did_you_mean(task_id, [*by_id, "schema"])
            raise UsageError(f"{manifest}: {_quoted(key)} is not a task.{nearest} {_EXAMPLE}")
        for listed in value if isinstance(value, list) else [value]:
            if not isinstance(listed, str) or not listed.strip():
                raise UsageError(
                    f"{manifest}: {task.id} needs a file or a list of them. {_EXAMPLE}"
                )
            if (path := files.find(listed)) is None:
                raise UsageError(
                    f"{manifest}: {_quoted(listed)}, given for {task.id}, is not a .py or .hip "
                    f"file inside {root}.{printable(did_you_mean(_as_path(listed), entries))}"
                )
            if mapped.setdefault(path, task) != task:
                raise UsageError(f"{manifest}: {listed!r} is given for two tasks. Keep one.")
    return mapped


class _Files:
    """Finds a file as Windows or macOS would, where the manifest may have been written."""

    def __init__(self, root: Path, entries: Sequence[str]) -> None:
        self._root = root
        self._exact = set(entries)
        self._loose: dict[str, list[str]] = defaultdict(list)
        for path in entries:
            self._loose[_folded(path)].append(path)

    def find(self, listed: str) -> str | None:
        path = _as_path(listed).removeprefix(f"{self._root}/")
        matches = [path] if path in self._exact else self._loose.get(_folded(path), [])
        return matches[0] if len(matches) == 1 else None


def _as_path(text: str) -> str:
    return posixpath.normpath(text.strip()[:_MAX_NAME_CHARACTERS].replace("\\", "/"))


def _folded(path: str) -> str:
    # Under an ASCII locale, Python gives the bytes of a name undecoded.
    with suppress(UnicodeError):
        path = path.encode(errors="surrogateescape").decode()
    return unicodedata.normalize("NFKC", intended_path(path)).casefold()


def _quoted(text: str) -> str:
    return repr(shorten(text, 200))
