"""The task that a user means by an id, by a path, or by a submission's file."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ..errors import UsageError
from ..files.text import one_line, read_given
from ..files.yaml_files import did_you_mean
from ..tasks.formats.fields import json_field
from ..tasks.formats.finding import definitions_in, definitions_under
from ..tasks.formats.reading_formats import DEFINITION_SUFFIXES
from ..tasks.task import OPTIONAL_LEVELS, Task, packaged_tasks, task_at
from .file_types import SOLUTION_SUFFIX, file_type
from .listing import list_folder
from .manifest import is_manifest, read_manifest
from .naming import TaskNames
from .solution_json import DefinitionNames
from .submission import MAX_SUBMISSION_BYTES

TASK_COMMENT = "kernelbench-amd task:"
_COMMENT = re.compile(rf"^[ \t]*(?://|#)[ \t]*{TASK_COMMENT}[ \t]*(.{{1,200}})", re.MULTILINE)
_TASK_SUFFIXES = (".py", *DEFINITION_SUFFIXES)
_MOST_FOLDERS = 6


class TaskLookup:
    def __init__(self, tasks: Sequence[Task], has_optional_levels: bool = False) -> None:
        """An optional level is read only if a name asks for it."""
        self.tasks = {task.id: task for task in tasks}
        self._names = TaskNames(tasks)
        self._optional_levels = OPTIONAL_LEVELS if has_optional_levels else ()
        self._names_with: dict[str, TaskNames] = {}

    def has(self, task: Task) -> bool:
        return self._match(PurePosixPath(f"{task.id}.py")) == task

    def by_id(self, name: str, more_help: str = "") -> Task:
        """It never looks at a file, so `name` may come from anyone."""
        path = PurePosixPath(f"{name.strip()[:500].removesuffix('.py')}.py".replace("\\", "/"))
        if task := self.tasks.get(name) or self._match(path) or self._by_words(name.strip()):
            return task
        raise UsageError(
            f"{name[:100]!r} is no task's id{' or file' * bool(more_help)}."
            f"{did_you_mean(name[:100], self.tasks)} An id is as level1/19_ReLU{more_help}."
        )

    def by_id_or_path(self, name: str, more_help: str = ", and `tasks` lists them") -> Task:
        path, is_a_files = os.path.expanduser(name), name.lower().endswith(_TASK_SUFFIXES)
        if is_a_files and os.path.isfile(path):
            return task_at(Path(path))
        # A folder of kernels may be named after a task too, and must not choose its own reference.
        named = self.tasks.get(name) or self._match(PurePosixPath(f"{name.rstrip('/')}.py"))
        if os.path.isdir(path) and not (named and (named.is_numbered or named.id == name)):
            with suppress(UsageError):
                return task_at(Path(path))
            with suppress(UsageError):
                return self.by_id(name)
            return task_at(Path(path))
        if is_a_files and name.removesuffix(".py") not in self.tasks:
            # A packaged task of a like name would give a verdict on another problem.
            raise UsageError(f"{name[:200]!r} is no task's id or file. Check the path.")
        return self.by_id(name, more_help)

    def by_name(self, path: Path) -> Task | None:
        """As in a folder that is scored, the names of the two folders above it count too."""
        parts = Path(os.path.abspath(path)).parts[1:]
        return self._match(PurePosixPath(*parts[-3:])) or self._in_another_layout(parts)

    def _in_another_layout(self, parts: Sequence[str]) -> Task | None:
        task = self._names.match(PurePosixPath(*parts[-_MOST_FOLDERS:]), allows_a_label=True)
        return task if task and not task.is_numbered else None

    def of_file(self, path: Path, more_help: str = "") -> Task:
        """By a submission.yaml beside it, else by its path, else by a comment in it.

        A solution names its own, and any other file may lie in its task's folder.
        """
        if file_type(path.name) == SOLUTION_SUFFIX:
            return self._of_solution(path, more_help)
        if task := self._listed(path) or self.by_name(path):
            return task
        if comment := _COMMENT.search(read_given(path, 4 * MAX_SUBMISSION_BYTES >> 20)):
            return self.by_id(comment[1])
        for folder in path.resolve().parents[:2]:
            if len(found := definitions_in(folder)) == 1 and found[0] != path.resolve():
                return task_at(found[0])
        if len(self.tasks) == 1 and not (only := next(iter(self.tasks.values()))).is_numbered:
            return only
        raise UsageError(
            one_line(
                f"{path} names no task. Name it after one, as 19_ReLU{path.suffix}{more_help}."
            )
        )

    def _of_solution(self, path: Path, more_help: str) -> Task:
        """Among the tasks that are known, or else among those of the dataset that it lies in."""
        text, folder = read_given(path, 4 * MAX_SUBMISSION_BYTES >> 20), path.parent.resolve()
        name = json_field(text, str(path))["definition"].text("the name of its definition")
        if task := DefinitionNames(list(self.tasks.values())).match(name, path):
            return task
        near = definitions_in(folder)
        for above in (folder, *folder.parents[:_MOST_FOLDERS]):
            near += definitions_under(above / "definitions")
        if task := DefinitionNames(list(map(task_at, near))).match(name, path):
            return task
        if len(beside := definitions_in(folder)) == 1 and beside[0].name != path.name:
            return task_at(beside[0])
        raise UsageError(
            one_line(
                f"{path}: definition is {name[:100]!r}, and no one task has that name. Give the "
                f"dataset's folder as --levels{more_help.replace('level1/19_ReLU', 'PATH')}."
            )
        )

    def _listed(self, path: Path) -> Task | None:
        root = path.parent.resolve()
        if not (manifests := sorted(filter(is_manifest, (p.name for p in root.glob("*.[yY]*"))))):
            return None
        tasks, entries = list(self.tasks.values()), list_folder(root).sources
        return read_manifest(root, manifests, tasks, entries).get(path.name)

    def _match(self, path: PurePosixPath) -> Task | None:
        level = next((part for part in path.parts[::-1] if part in self._optional_levels), None)
        if level and level not in self._names_with:
            self._names_with[level] = TaskNames([*self.tasks.values(), *packaged_tasks(level)])
        # A folder of KernelBench's kernels may be called production too.
        return (self._names_with[level].match(path) if level else None) or self._names.match(path)

    def _by_words(self, name: str) -> Task | None:
        """Such as `softmax`, if only one task is called so."""
        found = [t for t in self.tasks.values() if t.name.strip("_").lower() == name.lower()]
        return found[0] if len(found) == 1 else None
