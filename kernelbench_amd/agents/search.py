"""What all the tasks of one search share: the workers, the archive and the model."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace

from ..executors import Executor
from ..files.cache import Progress
from ..results import Result
from ..settings import Settings, secret_seed
from ..submissions.submission import Submission
from ..tasks.task import Task
from .archive import Archive
from .llm.chat import ModelOptions
from .llm.model import Model


class Search:
    """Judges and the model start when they are first needed, which for `template` is never."""

    def __init__(
        self,
        name: str,
        tasks: Sequence[Task],
        archive: Archive,
        settings: Settings,
        progress: Progress,
        open_judges: Callable[[], Executor],
    ) -> None:
        self.name = name
        self.tasks = tasks
        self.archive = archive
        self.settings = settings
        self.progress = progress
        self.summarizing = threading.Lock()
        self._open_judges = open_judges
        self._executor: Executor | None = None
        self._model: Model | None = None
        self._is_closed = False
        self._starting = threading.Lock()
        archive.extend()

    @property
    def executor(self) -> Executor:
        with self._starting:
            if self._executor is None:
                self.stop_if_closed()
                self._executor = self._open_judges()
            return self._executor

    def model(self, options: ModelOptions) -> Model:
        with self._starting:
            self.stop_if_closed()
            if self._model is None:
                replied, lost = self.archive.spent(self.name)
                self._model = Model(
                    options, replied.calls + lost.calls, replied.tokens + lost.tokens
                )
            return self._model

    def evaluate(self, task: Task, submission: Submission) -> Result:
        """On a seed of its own, so the final score is on seeds that the search never saw."""
        executor = self.executor
        self.stop_if_closed()
        settings = replace(self.settings, seed=secret_seed(), target=executor.where["target"])
        return executor.submit(task, submission, settings).result()

    def stop_if_closed(self) -> None:
        if self._is_closed:
            raise CancelledError

    def close(self) -> None:
        self._is_closed = True
        try:
            if self._model is not None:
                self._model.abandon()
        finally:
            if self._executor is not None:
                self._executor.close()
