"""The Python interface, which docs/api.md describes. Import its names from `kernelbench_amd`."""

import atexit
import os
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from .errors import HarnessError, UsageError
from .evaluation.blame import failure_from, status_of
from .evaluation.unjudged import unjudged
from .executors import EXECUTORS, open_executor
from .failures import Failure
from .files.cache import show_progress
from .results import Result
from .runs import lookup
from .runs.run import level_of
from .runs.storage import flat_row
from .settings import Settings, changed_settings, secret_seed, settings_in, settings_with
from .submissions.submission import checked_source, from_source
from .submissions.task_lookup import TaskLookup
from .tasks.task import Task, find_tasks, task_from_text

if TYPE_CHECKING:
    import pandas as pd

_Path = str | os.PathLike[str]
_Source = str | Mapping[str, str]
# A worker settles these as it starts.
_FIXED_SETTINGS = {"target", "arch", "sanitizer", "include_paths", "build_timeout_s"}


class Evaluator:
    """Judges source text, in processes of its own. Any number of threads may share one."""

    def __init__(
        self,
        *,
        levels: _Path | None = None,
        config: _Path | None = None,
        workers: int = 1,
        executor: str = "local",
        **settings: Any,
    ) -> None:
        """`settings` are the keys of a settings file, and override those in `config`."""
        if executor not in EXECUTORS:
            raise UsageError(f"executor must be one of {', '.join(EXECUTORS)}, not {executor!r}.")
        if not isinstance(workers, int) or workers < 1:
            raise UsageError(f"workers must be a whole number, 1 or more, not {workers!r}.")
        file = None if config is None else Path(config).expanduser()
        chosen = settings_with(in_file := settings_in(file), settings)
        self._has_seed = settings.get("seed") is not None or "seed" in in_file
        folder = in_file.get("levels") if levels is None else Path(levels).expanduser()
        self._lookup = TaskLookup(find_tasks(folder), has_optional_levels=folder is None)
        self._open = partial(
            open_executor, executor, chosen, show_progress, (), workers, is_apart=True
        )
        self._executor = self._open()
        self._was_interrupted = False
        self.settings = replace(chosen, target=self._executor.where["target"])
        self._is_closed = False
        atexit.register(self.close)

    @property
    def tasks(self) -> list[str]:
        """The ids of the tasks in `levels`."""
        return list(self._lookup.tasks)

    @property
    def where(self) -> dict[str, str]:
        """The target, device and arch that every result names."""
        return dict(self._executor.where)

    @property
    def capacity(self) -> int:
        """How many evaluations keep every worker busy."""
        return self._executor.capacity

    def task_source(self, task: _Path) -> str:
        """The PyTorch reference, as a prompt would quote it."""
        return self._task(task).source

    def evaluate(self, task: _Path | Task, source: _Source, **settings: Any) -> Result:
        """A fault of the source, the task or the machine is a status, and never an exception."""
        return self.evaluate_all([(task, source)], **settings)[0]

    def evaluate_all(
        self, items: Iterable[tuple[_Path | Task, _Source]], **settings: Any
    ) -> list[Result]:
        """Side by side on all workers. The results are in the order of `items`."""
        if self._is_closed:
            raise UsageError("this Evaluator is closed. Make another.")
        checked = [(self._task(task), checked_source(source)) for task, source in items]
        chosen = self._settings_with(settings)
        if self._was_interrupted:
            self._executor, self._was_interrupted = self._open(), False
        try:
            # A result shows its seed, and a search must not get to fit its next attempt to it.
            has_seed = self._has_seed or settings.get("seed") is not None
            started = [
                self._start(*pair, chosen if has_seed else replace(chosen, seed=secret_seed()))
                for pair in checked
            ]
            return [self._result_of(*each) for each in started]
        except (KeyboardInterrupt, SystemExit):
            # Or Python would wait for the workers before it exits.
            self._was_interrupted = True
            self._executor.close()
            raise

    def close(self) -> None:
        atexit.unregister(self.close)
        self._is_closed = True
        self._executor.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _task(self, name: _Path | Task) -> Task:
        if isinstance(name, Task):
            return name
        if "\n" in (text := os.fspath(name)).strip():
            return task_from_text(text)
        return self._lookup.by_id_or_path(text, ", and the task comes before the source")

    def _settings_with(self, changes: Mapping[str, Any]) -> Settings:
        if fixed := changes.keys() & _FIXED_SETTINGS:
            raise UsageError(f"{min(fixed)} cannot change between calls. Give it to Evaluator().")
        given = {name: value for name, value in changes.items() if value is not None}
        return changed_settings(self.settings, given, "evaluate")

    def _start(
        self, task: Task, source: _Source, settings: Settings
    ) -> tuple[Task, Settings, Future[Result]]:
        try:
            submission = from_source(task.id, source)
        except Failure as failure:
            refused: Future[Result] = Future()
            refused.set_exception(failure)
            return task, settings, refused
        return task, settings, self._executor.submit(task, submission, settings)

    def _result_of(self, task: Task, settings: Settings, future: Future[Result]) -> Result:
        try:
            return future.result()
        except (Failure, HarnessError, OSError) as error:
            status, reason = status_of(failure_from(error)), str(error)
        return unjudged(task, f"{task.id}.py", status, reason, settings, self._executor.where)


_shared: dict[str, Evaluator] = {}
_callers: Counter[str] = Counter()
_sharing = threading.Lock()


def evaluate(task: _Path, source: _Source, **options: Any) -> Result:
    """With an `Evaluator(**options)`, which is kept until a call has other options."""
    with shared_evaluator(**options) as evaluator:
        return evaluator.evaluate(task, source)


@contextmanager
def shared_evaluator(**options: Any) -> Iterator[Evaluator]:
    key = repr(sorted(options.items()))
    with _sharing:
        if key not in _shared:
            for unused in [other for other in _shared if not _callers[other]]:
                _shared.pop(unused).close()
            _shared[key] = Evaluator(**options)
        _callers.update([key])
    try:
        yield _shared[key]
    finally:
        with _sharing:
            _callers.subtract([key])


def load_runs(*runs: _Path | Iterable[_Path]) -> "pd.DataFrame":
    """A row for each result, with its `run` and `level`, and a column for each time."""
    import pandas as pd

    paths = [p for run in runs for p in ([run] if isinstance(run, str | os.PathLike) else run)]
    if not paths:
        raise UsageError("load_runs needs at least one run's folder.")
    rows = [
        {"run": run.name, "level": level_of(result.task)} | flat_row(result)
        for run in lookup.load_runs([p if isinstance(p, str) else Path(p) for p in paths])
        for result in run.results
    ]
    frame = pd.DataFrame(rows).drop(columns=["timing", "roofline"])
    return frame.astype({"speedup": float, "own_share": float, "estimated_ms": float})
