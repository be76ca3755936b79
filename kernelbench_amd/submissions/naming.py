"""Which task a path names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from ..tasks.formats.finding import declared_name
from ..tasks.task import Task
from .file_types import intended_path

_KERNELBENCH_NAME = re.compile(r"level(\d+)_(?:problem|task)_?(\d+)(?:_|$)")
_LEVEL_AND_TASK = re.compile(r"(level\d+)_(\d+)(?:_(.*))?")
_NAMED_LEVEL_AND_TASK = re.compile(r"(\D+)_(\d+)(?:_(.*))?")
_NUMBER_AND_NAME = re.compile(r"(?:(?:problem|task)_?)?(\d+)(?:_(.*))?")
_LEVEL_AMONG_WORDS = re.compile(r"(?:^|_)(level\d+)(?:$|_\D)")
_ONLY_A_LABEL = re.compile(r"(?:(?:v|sample|attempt|kernel|solution|new|copy)\d*)*")
_SECOND_DOWNLOAD = re.compile(r"\(\d+\)$")


@dataclass(frozen=True)
class _Claim:
    """What one part of a path says."""

    number: int
    level: str | None
    name: str
    is_final: bool
    """It has its own level, so the parts around it cannot overrule it."""


class TaskNames:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self._by_number: dict[int, list[Task]] = defaultdict(list)
        self._level_of = {task.level: _squeezed(_words(task.level)) for task in tasks}
        self._levels = set(self._level_of.values())
        self._by_name: dict[str, list[Task]] = defaultdict(list)
        for task in tasks:
            if task.is_numbered:
                self._by_number[task.number].append(task)
                continue
            last = _words(task.id.rpartition("/")[2])
            declared = _words(declared_name(task.path) or last)
            for name in {last, re.sub(r"^\d+_", "", last), declared}:
                self._by_name[name].append(task)

    def match(self, path: PurePosixPath, allows_a_label: bool = False) -> Task | None:
        """The innermost part of `path` that names a task decides.

        With `allows_a_label`, a file's name may also go on after that of a task with no number.
        """
        if self._by_name and (task := self._match_by_name(path, allows_a_label)):
            return task
        for claim in self._claims(path):
            if (task := self._find(claim)) or claim.is_final:
                return task
        return None

    def _match_by_name(self, path: PurePosixPath, allows_a_label: bool) -> Task | None:
        """Of tasks with one name, the one whose id has the most of the folders above it."""
        *folders, stem = map(
            _words, (*path.parent.parts, PurePosixPath(intended_path(path.name)).stem)
        )
        spellings = [[*folders, stem], *(folders[:end] for end in range(len(folders), 0, -1))]
        while allows_a_label and (stem := stem.rpartition("_")[0]):
            spellings.append([*folders, stem])
        for *above, name in spellings:
            tasks = self._by_name.get(name, [])
            fits = [sum(_words(part) in above for part in t.id.split("/")[:-1]) for t in tasks]
            if tasks and fits.count(max(fits)) == 1:
                return tasks[fits.index(max(fits))]
        return None

    def by_number_alone(self, path: PurePosixPath) -> Task | None:
        """For a path that matches nothing: the task that it would name, were its name left out."""
        claim = next(self._claims(path), None)
        tasks = self._numbered(claim) if claim else []
        return tasks[0] if len(tasks) == 1 else None

    def _claims(self, path: PurePosixPath) -> Iterator[_Claim]:
        stem = PurePosixPath(intended_path(path.name)).stem
        parts = [_words(part) for part in (*path.parent.parts, stem)]
        levels: list[str | None] = [None]
        for folder in map(_squeezed, parts[:-1]):
            is_level = folder in self._levels or re.fullmatch(r"level\d+", folder)
            levels.append(folder if is_level else levels[-1])
        for index in reversed(range(len(parts))):
            is_under_level = index > 0 and _squeezed(parts[index - 1]) == levels[index]
            if claim := self._claim(parts[index], levels[index], is_under_level):
                yield claim
        # Last, as a folder such as level1_hip or gpt_level1 may only be the name of a run.
        folder_level = _LEVEL_AMONG_WORDS.search(parts[-2]) if len(parts) > 1 else None
        if folder_level and (claim := self._claim(parts[-1], folder_level[1], True)):
            yield claim

    def _claim(self, part: str, level: str | None, is_under_level: bool) -> _Claim | None:
        if match := _KERNELBENCH_NAME.match(part):
            return _Claim(int(match[2]), f"level{match[1]}", "", is_final=True)
        if (match := _LEVEL_AND_TASK.fullmatch(part)) or (
            (match := _NAMED_LEVEL_AND_TASK.fullmatch(part)) and _squeezed(match[1]) in self._levels
        ):
            return _Claim(int(match[2]), _squeezed(match[1]), _squeezed(match[3]), is_final=True)
        if match := _NUMBER_AND_NAME.fullmatch(part):
            name = _squeezed(match[2])
            # A bare number is a task only directly under its level; elsewhere it is a sample.
            if is_under_level or not _ONLY_A_LABEL.fullmatch(name):
                return _Claim(int(match[1]), level, name, is_final=False)
        return None

    def _numbered(self, claim: _Claim) -> list[Task]:
        tasks = self._by_number.get(claim.number, [])
        return [task for task in tasks if claim.level in (None, self._level_of[task.level])]

    def _find(self, claim: _Claim) -> Task | None:
        """A name may be followed by a label, or cut short, but must not be another task's."""
        given = "" if _ONLY_A_LABEL.fullmatch(claim.name) else claim.name
        names = {task: _squeezed(_words(task.name)) for task in self._numbered(claim)}
        tasks = [
            task
            for task, name in names.items()
            if given.startswith(name) or (claim.level is not None and name.startswith(given))
        ]
        matches = [task for task in tasks if names[task] == claim.name] or tasks
        return matches[0] if len(matches) == 1 else None


def _words(part: str) -> str:
    """One spelling for `Level 01 - 19.ReLU (2)` and `level1_19_relu`."""
    text = _SECOND_DOWNLOAD.sub("", unicodedata.normalize("NFKC", part).casefold())
    return re.sub(r"(?<![^_])level_?0*(?=\d)", "level", re.sub(r"[\W_]+", "_", text).strip("_"))


def _squeezed(words: str | None) -> str:
    return (words or "").replace("_", "")
