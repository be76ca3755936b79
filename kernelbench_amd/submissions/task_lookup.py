"""The task that a user means by an id, by a path, or by a submission's file."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from ..errors import UsageError
from ..files.text import one_line, read_given
from ..files.yaml_files import did_you_mean
from ..tasks.task import OPTIONAL_LEVELS, Task, packaged_tasks, task_at
from .listing import list_folder
from .manifest import is_manifest, read_manifest
from .naming import TaskNames
from .submission import MAX_SUBMISSION_BYTES

TASK_COMMENT = "kernelbench-amd task:"
_COMMENT = re.compile(rf"^[ \t]*(?://|#)[ \t]*{TASK_COMMENT}[ \t]*(.{{1,200}})", re.MULTILINE)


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
        if name.endswith(".py") and os.path.isfile(path := os.path.expanduser(name)):
            return task_at(Path(path))
        if name.endswith(".py") and name.removesuffix(".py") not in self.tasks:
            # A packaged task of a like name would give a verdict on another problem.
            raise UsageError(f"{name[:200]!r} is no task's id or file. Check the path.")
        return self.by_id(name, more_help)

    def by_name(self, path: Path) -> Task | None:
        """As in a folder that is scored, the names of the two folders above it count too."""
        return self._match(PurePosixPath(*Path(os.path.abspath(path)).parts[1:][-3:]))

    def of_file(self, path: Path, more_help: str = "") -> Task:
        """By a submission.yaml beside it, else by its path, else by a comment in it."""
        if task := self._listed(path) or self.by_name(path):
            return task
        if comment := _COMMENT.search(read_given(path, 4 * MAX_SUBMISSION_BYTES >> 20)):
            return self.by_id(comment[1])
        raise UsageError(
            one_line(
                f"{path} names no task. Name it after one, as 19_ReLU{path.suffix}{more_help}."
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
