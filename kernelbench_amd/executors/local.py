"""Evaluations in this process, one after another."""

from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path

from ..cache import Progress
from ..judge import Judge
from ..results import Result
from ..settings import Settings
from ..submissions.submission import Submission
from ..tasks import Task


class LocalExecutor:
    def __init__(
        self, settings: Settings, progress: Progress, hidden: Sequence[Path], processes: int
    ) -> None:
        self._judge = Judge(settings, progress, hidden, processes)
        self.where = self._judge.target.where
        self.set_up = self._judge.set_up
        self.close = self._judge.close

    def submit(self, task: Task, submission: Submission, settings: Settings) -> Future[Result]:
        from ..evaluation import evaluate  # It imports torch.

        future: Future[Result] = Future()
        future.set_result(evaluate(task, submission, self._judge.variant(settings)))
        return future
