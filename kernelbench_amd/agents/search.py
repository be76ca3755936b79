"""What all the tasks of one search share: the judges, the archive and the model."""

import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path

from ..archive import Archive
from ..cache import Progress
from ..executors import Executor, open_executor
from ..llm.chat import ModelOptions
from ..llm.model import Model
from ..results import Result
from ..settings import Settings, secret_seed
from ..submissions.submission import Submission
from ..tasks import Task


class Search:
    """Judges and the model start when they are first needed, which for `template` is never."""

    def __init__(
        self,
        name: str,
        tasks: Sequence[Task],
        archive: Archive,
        settings: Settings,
        progress: Progress,
        judging: tuple[str, int, Sequence[Path]],
    ) -> None:
        """`judging` is the executor's name, its processes and the folders to hide."""
        self.name = name
        self.tasks = tasks
        self.archive = archive
        self.settings = settings
        self.progress = progress
        self.summarizing = threading.Lock()
        self._judging = judging
        self._executor: Executor | None = None
        self._model: Model | None = None
        self._is_closed = False
        self._starting = threading.Lock()

    @property
    def executor(self) -> Executor:
        with self._starting:
            if self._executor is None:
                self.stop_if_closed()
                kind, processes, hidden = self._judging
                self._executor = open_executor(
                    kind, self.settings, self.progress, hidden, processes, is_apart=True
                )
                if self._executor.where["target"] == "cpu":
                    self.progress("there is no GPU, so this search is for correctness only")
            return self._executor

    def model(self, options: ModelOptions) -> Model:
        with self._starting:
            self.stop_if_closed()
            if self._model is None:
                self._model = Model(options, *self.archive.spent(self.name)[:2])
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
        if self._executor is not None:
            self._executor.close()
