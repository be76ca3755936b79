"""The Python interface, which docs/api.md describes. Import its names from `kernelbench_amd`."""

import atexit
import os
import threading
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, Self

from .errors import HarnessError, UsageError
from .evaluation.blame import failure_from, status_of
from .evaluation.unjudged import unjudged
from .executors import EXECUTORS, open_executor
from .failures import Failure
from .files.cache import show_progress
from .files.yaml_files import did_you_mean
from .results import Result
from .runs import lookup
from .runs.run import level_of
from .runs.storage import flat_row
from .settings import load_settings, secret_seed, settings_in
from .submissions.naming import TaskNames
from .submissions.submission import from_text
from .tasks.task import Task, find_tasks, task_at

if TYPE_CHECKING:
    import pandas as pd

_Path = str | os.PathLike[str]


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
        chosen = load_settings(file, settings)
        self._has_seed = settings.get("seed") is not None or "seed" in settings_in(file)
        tasks = find_tasks(None if levels is None else Path(levels).expanduser())
        self._tasks, self._names = {task.id: task for task in tasks}, TaskNames(tasks)
        self._open = partial(
            open_executor, executor, chosen, show_progress, (), workers, is_apart=True
        )
        self._executor = self._open()
        self._was_interrupted = False
        self._settings = replace(chosen, target=self._executor.where["target"])
        self._is_closed = False
        atexit.register(self.close)

    @property
    def tasks(self) -> list[str]:
        """The ids of the tasks in `levels`."""
        return list(self._tasks)

    def task_source(self, task: _Path) -> str:
        """The PyTorch reference, as a prompt would quote it."""
        return self._task(task).source

    def evaluate(self, task: _Path, source: str) -> Result:
        """A fault of the source, the task or the machine is a status, and never an exception."""
        return self.evaluate_all([(task, source)])[0]

    def evaluate_all(self, items: Iterable[tuple[_Path, str]]) -> list[Result]:
        """Side by side on all workers. The results are in the order of `items`."""
        if self._is_closed:
            raise UsageError("this Evaluator is closed. Make another.")
        checked = [(self._task(task), _text(source)) for task, source in items]
        if self._was_interrupted:
            self._executor, self._was_interrupted = self._open(), False
        try:
            started = [self._start(task, source) for task, source in checked]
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

    def _task(self, name: _Path) -> Task:
        text = os.fspath(name)
        if text.endswith(".py") and os.path.isfile(text):
            return task_at(Path(text))
        if task := self._tasks.get(text) or self._names.match(PurePosixPath(f"{text}.py")):
            return task
        raise UsageError(
            f"{text[:100]!r} is no task's id or file.{did_you_mean(text, self._tasks)} "
            "An id is as level1/19_ReLU, and the task comes before the source."
        )

    def _start(self, task: Task, source: str) -> tuple[Task, int, Future[Result]]:
        # A result shows its seed, and a search must not get to fit its next attempt to it.
        seed = self._settings.seed if self._has_seed else secret_seed()
        try:
            submission = from_text(task.id, source)
        except Failure as failure:
            refused: Future[Result] = Future()
            refused.set_exception(failure)
            return task, seed, refused
        return (
            task,
            seed,
            self._executor.submit(task, submission, replace(self._settings, seed=seed)),
        )

    def _result_of(self, task: Task, seed: int, future: Future[Result]) -> Result:
        try:
            return future.result()
        except (Failure, HarnessError, OSError) as error:
            status, reason = status_of(failure_from(error)), str(error)
        settings = replace(self._settings, seed=seed)
        return unjudged(task, f"{task.id}.py", status, reason, settings, self._executor.where)


_shared: dict[str, Evaluator] = {}
_callers: Counter[str] = Counter()
_sharing = threading.Lock()


def evaluate(task: _Path, source: str, **options: Any) -> Result:
    """With an `Evaluator(**options)`, which is kept until a call has other options."""
    key = repr(sorted(options.items()))
    with _sharing:
        if key not in _shared:
            for unused in [other for other in _shared if not _callers[other]]:
                _shared.pop(unused).close()
            _shared[key] = Evaluator(**options)
        _callers.update([key])
    try:
        return _shared[key].evaluate(task, source)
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
    return frame.astype({"speedup": float, "own_share": float})


def _text(source: object) -> str:
    if not isinstance(source, str):
        raise UsageError(f"the source must be text, not {type(source).__name__}. Read the file.")
    return source
