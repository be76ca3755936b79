"""The judge's verdicts on mutants and their parents. Each is kept in a file beside its archive."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from pathlib import Path

from ..agents.prompting import PromptFacts
from ..errors import HarnessError
from ..executors import Executor
from ..files.cache import Progress, digest, file_lock
from ..files.schema import record_of
from ..files.stored import append_lines, read_lines
from ..files.text import one_line
from ..results import Result, Status
from ..runs.folders import writing_to
from ..settings import Settings
from ..submissions.listing import MUTANTS_SUFFIX
from ..submissions.submission import Submission
from ..tasks.task import Task

_SEED_DIGITS = 12


class NoVerdict(Exception):
    """The machine failed. Nothing is kept, so the next export tries again."""


@dataclass(frozen=True)
class _KeptVerdict:
    """docs/training.md describes each field."""

    key: str
    mutation: str
    result: dict[str, object]


class MutantVerdicts:
    """Any number of threads may ask. The workers start only if a verdict is not kept already."""

    def __init__(
        self, archives: Sequence[Path], open_executor: Callable[[], Executor], progress: Progress
    ) -> None:
        self.judged = 0
        self._progress = progress
        self._open_executor = open_executor
        self._executor: Executor | None = None
        self._is_closed = False
        self._lock = threading.Lock()
        self._kept: dict[str, list[Result]] = defaultdict(list)
        for path in filter(Path.exists, map(_file_beside, archives)):
            for key, result in read_lines(path, _parsed, "a mutant's verdict"):
                self._kept[key].append(result)

    def of(
        self,
        archive: Path,
        task: Task,
        submission: Submission,
        settings: Settings,
        mutation: str,
        like: Result | None = None,
    ) -> Result:
        """A kept verdict counts only if it comes from the same card as `like`."""
        key = digest(task.digest, submission.digest, replace(settings, target="auto").digest())
        for result in self._kept[key]:
            is_alike = like is None or PromptFacts.of(like) == PromptFacts.of(result)
            if is_alike and settings.target in ("auto", result.target):
                return result
        _append(archive, [])  # A folder that cannot be written to should not cost an evaluation.
        executor = self._started()
        # No mutant is fitted to its seed, so it need not be secret, and the feedback can repeat.
        seed = int(key[:_SEED_DIGITS], 16)
        settings = replace(settings, target=executor.where["target"], seed=seed)
        try:
            result = executor.submit(task, submission, settings).result()
        except HarnessError as error:
            raise NoVerdict(str(error)) from error
        if result.status == Status.HARNESS_ERROR:
            raise NoVerdict(result.reason)
        with self._lock:
            _append(archive, [{"key": key, "mutation": mutation, "result": result.to_row()}])
            self._kept[key].append(result)
            self.judged += 1
        self._progress(one_line(f"{task.id}: {mutation or 'its parent'}: {result.status}"))
        return result

    def close(self) -> None:
        self._is_closed = True
        if self._executor is not None:
            self._executor.close()

    def _started(self) -> Executor:
        with self._lock:
            if self._is_closed:
                raise CancelledError
            if self._executor is None:
                self._executor = self._open_executor()
            return self._executor


def _file_beside(archive: Path) -> Path:
    return archive.with_suffix(MUTANTS_SUFFIX)


def _parsed(line: object) -> tuple[str, Result]:
    kept = record_of(_KeptVerdict, line)
    return kept.key, Result.from_row(kept.result)


def _append(archive: Path, lines: Sequence[dict[str, object]]) -> None:
    """Other exports of the same archive may be appending too."""
    path = _file_beside(archive)
    cure = "Verdicts are kept beside the archive, so make room there or copy it elsewhere."
    with writing_to(path, cure), file_lock(path.with_name(f".{path.name}.lock")):
        with path.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            if file.read() not in (b"", b"\n"):  # An interruption cut the last line short.
                file.truncate(path.read_bytes().rfind(b"\n") + 1)
        append_lines(path, lines)
