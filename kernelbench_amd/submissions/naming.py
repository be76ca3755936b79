"""Which task a path names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

from ..tasks import Task

_KERNELBENCH_NAME = re.compile(r"level_?(\d+)_problem_(\d+)(?:_|$)")
_LEVEL_AND_TASK = re.compile(r"level_?(\d+)[_-](\d+)(?:[_-](.*))?")
_NAMED_LEVEL_AND_TASK = re.compile(r"(\D+)_(\d+)(?:_(.*))?")
_NUMBER_AND_NAME = re.compile(r"(\d+)(?:[_-](.*))?")


class TaskNames:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self._by_number: dict[int, list[Task]] = defaultdict(list)
        self._levels = {_squeezed(task.level) for task in tasks}
        for task in tasks:
            self._by_number[task.number].append(task)

    def match(self, path: PurePosixPath) -> Task | None:
        """The innermost part of `path` that names a task decides."""
        parts = [part.lower() for part in (*path.parent.parts, path.stem)]
        for index in reversed(range(len(parts))):
            part = parts[index]
            if match := _KERNELBENCH_NAME.match(part):
                return self._find(int(match[2]), f"level{match[1]}", "")
            if match := _LEVEL_AND_TASK.fullmatch(part):
                return self._find(int(match[2]), f"level{match[1]}", match[3] or "")
            match = _NAMED_LEVEL_AND_TASK.fullmatch(part)
            if match and _squeezed(match[1]) in self._levels:
                return self._find(int(match[2]), _squeezed(match[1]), match[3] or "")
            if match := _NUMBER_AND_NAME.fullmatch(part):
                level = self._level_among(parts[:index])
                # A bare number is a task only directly under its level; elsewhere it is a sample.
                is_named = match[2] or (index and _squeezed(parts[index - 1]) == level)
                if is_named and (task := self._find(int(match[1]), level, match[2] or "")):
                    return task
        return None

    def _level_among(self, folders: list[str]) -> str | None:
        for folder in map(_squeezed, reversed(folders)):
            if folder in self._levels or re.fullmatch(r"level\d+", folder):
                return folder
        return None

    def _find(self, number: int, level: str | None, name: str) -> Task | None:
        """A name may be followed by a label, or cut short, but must not be another task's."""
        given = _squeezed(name)
        tasks = [
            task
            for task in self._by_number[number]
            if level in (None, _squeezed(task.level))
            and (
                given.startswith(_squeezed(task.name))
                or (level is not None and _squeezed(task.name).startswith(given))
            )
        ]
        exact = [task for task in tasks if _squeezed(task.name) == given]
        matches = exact or tasks
        return matches[0] if len(matches) == 1 else None


def _squeezed(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())
