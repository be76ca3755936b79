"""Finding task files. Nothing here runs one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .cache import digest
from .errors import UsageError
from .text import read_text

_TASK_FILE = re.compile(r"(\d+)_(.+)\.py")
# Where a KernelBench checkout and this project's own keep their levels.
_LEVEL_PARENTS = (".", "KernelBench", "levels")


@dataclass(frozen=True)
class Task:
    level: str
    number: int
    name: str
    path: Path

    @property
    def id(self) -> str:
        return f"{self.level}/{self.path.stem}"

    @cached_property
    def source(self) -> str:
        return read_text(self.path)

    @cached_property
    def digest(self) -> str:
        return digest(self.source)


def packaged_folder(name: str) -> Path:
    """In a checkout it is beside the package, and in a wheel inside it."""
    package = Path(__file__).resolve().parent
    installed = package / name
    return installed if installed.is_dir() else package.parent / name


def find_tasks(levels: Path | None = None) -> list[Task]:
    """The tasks of a tree of level folders, of a checkout that holds one, or of one level."""
    root = packaged_folder("levels") if levels is None else levels.resolve()
    if not root.is_dir():
        raise UsageError(f"--levels: {levels} is not a folder. Check the path.")
    for parent in _LEVEL_PARENTS:
        folders = [path for path in (root / parent).glob("[!.]*") if path.is_dir()]
        folders.sort(key=lambda folder: natural_order(folder.name))
        if tasks := [task for folder in folders for task in _tasks_in(folder)]:
            return tasks
    if tasks := _tasks_in(root):
        return tasks
    raise UsageError(
        f"--levels: {root} holds no task. A task is a file such as level1/19_ReLU.py; "
        "point --levels at the folder that holds the level folders."
    )


def tasks_named(tasks: list[Task], names: Sequence[str]) -> list[Task]:
    """Those whose ids contain one of `names`, or with no names all."""
    chosen = [task for task in tasks if any(name.lower() in task.id.lower() for name in names)]
    if names and not chosen:
        raise UsageError(f"no task's id contains {' or '.join(names)}. Try level1/19_.")
    return chosen or tasks


def task_at(path: Path) -> Task:
    """Whatever the file's name."""
    path = path.resolve()
    match = _TASK_FILE.fullmatch(path.name)
    return Task(path.parent.name, *((int(match[1]), match[2]) if match else (0, path.stem)), path)


def natural_order(text: str) -> list[int | str]:
    """A sort key that puts `sample_2` before `sample_10`."""
    parts = re.split(r"(\d{1,100})", text)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _tasks_in(folder: Path) -> list[Task]:
    tasks = [
        Task(folder.name, int(match[1]), match[2], path)
        for path in folder.glob("*.py")
        if (match := _TASK_FILE.fullmatch(path.name)) and path.is_file()
    ]
    return sorted(tasks, key=lambda task: (task.number, task.name))
