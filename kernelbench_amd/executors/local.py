"""Evaluations in this process, one after another."""

from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path

from ..evaluation.worker import Worker
from ..files.cache import Progress
from ..results import Result
from ..settings import Settings
from ..submissions.submission import Submission
from ..tasks.task import Task


class LocalExecutor:
    capacity = 1

    def __init__(
        self, settings: Settings, progress: Progress, hidden: Sequence[Path], processes: int
    ) -> None:
        self._worker = Worker(settings, progress, hidden, processes, keeps_off_cards=True)
        self.where = self._worker.target.where
        self.set_up = self._worker.set_up
        self.close = self._worker.close

    def submit(self, task: Task, submission: Submission, settings: Settings) -> Future[Result]:
        from ..evaluation.pipeline import evaluate  # It imports torch.

        future: Future[Result] = Future()
        future.set_result(evaluate(task, submission, self._worker.variant(settings)))
        return future
