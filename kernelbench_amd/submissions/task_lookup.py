"""The task that a user means by an id, a path or the name of a submission."""

import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from ..errors import UsageError
from ..files.yaml_files import did_you_mean
from ..tasks.task import Task, task_at
from .naming import TaskNames


class TaskLookup:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks = {task.id: task for task in tasks}
        self._names = TaskNames(tasks)

    def by_id(self, name: str, more_help: str = "") -> Task:
        """It never looks at a file, so `name` may come from anyone."""
        if task := self.tasks.get(name) or self._names.match(PurePosixPath(f"{name[:500]}.py")):
            return task
        raise UsageError(
            f"{name[:100]!r} is no task's id{' or file' * bool(more_help)}."
            f"{did_you_mean(name[:100], self.tasks)} An id is as level1/19_ReLU{more_help}."
        )

    def by_id_or_path(self, name: str, more_help: str = ", and a file ends in .py") -> Task:
        if name.endswith(".py") and os.path.isfile(path := os.path.expanduser(name)):
            return task_at(Path(path))
        return self.by_id(name, more_help)
