"""Gets each item its result, in whichever process runs the item."""

import os
from collections.abc import Iterable
from dataclasses import replace

from kernelbench_amd import __version__
from kernelbench_amd.cache import Progress
from kernelbench_amd.errors import HarnessError, UsageError
from kernelbench_amd.judge import Judge
from kernelbench_amd.results import Result, Status, Verdict
from kernelbench_amd.tasks import Task
from kernelbench_amd.text import printable

from .options import worker_count
from .plan import Plan


class Scorer:
    def __init__(self, plan: Plan, progress: Progress) -> None:
        self.plan = plan
        self.where: dict[str, str] = {}
        """The target, device and arch that every row of this run names."""
        self._progress = progress
        self._judge: Judge | None = None
        self._earlier: dict[tuple[str, str | None], Result] = {}

    @property
    def judge(self) -> Judge:
        if self._judge is None:
            hidden = (self.plan.results, self.plan.folder.tree.root)
            self._judge = Judge(self.plan.settings, self._progress, hidden, worker_count())
        return self._judge

    def may_reuse(self, earlier: Iterable[Result]) -> None:
        self._earlier = {(result.task, result.submission): result for result in earlier}

    def is_current(self, result: Result, task: Task) -> bool:
        """Whether the row describes the task and the submission as they are now."""
        try:
            entry = result.submission
            now = (task.digest, entry and self.plan.folder.tree.read(entry).digest, __version__)
        except (Verdict, OSError):
            return False
        return (result.task_digest, result.submission_digest, result.version) == now

    def score(self, task: Task, entry: str | None) -> Result:
        if entry is None:
            return self.unjudged(task, None, Status.MISSING, "no submission for this task")
        earlier = self._earlier.get((task.id, entry))
        if earlier is not None and earlier.status != Status.HARNESS_ERROR:
            return earlier
        try:
            submission = self.plan.folder.tree.read(entry)
            judge = self.judge
        except Verdict as verdict:
            return self.unjudged(task, entry, verdict.status, printable(verdict.reason))
        except (HarnessError, UsageError, OSError) as error:
            return self.unjudged(task, entry, Status.HARNESS_ERROR, str(error))
        from kernelbench_amd.evaluate import evaluate  # It imports torch.

        # The row names the file as it was saved, with any `.txt`.
        return replace(evaluate(task, submission, judge), submission=entry)

    def unjudged(self, task: Task, entry: str | None, status: Status, reason: str) -> Result:
        settings = self.plan.settings
        return Result(
            task.id,
            entry,
            status,
            reason,
            target=self.where["target"],
            device=self.where["device"],
            arch=self.where["arch"],
            seed=settings.seed,
            policy=settings.policy,
            precision=settings.precision,
            tf32=settings.tf32,
            task_digest=task.digest if os.access(task.path, os.R_OK) else None,
            settings_digest=settings.digest(),
            version=__version__,
        )

    def settle(self, seed: int, where: dict[str, str]) -> None:
        """Fixes what `auto` and a random seed leave open, so that all processes agree."""
        self.where = where
        self.plan.settings = replace(self.plan.settings, seed=seed, target=where["target"])
        if self._judge is not None:
            self._judge.settings = self.plan.settings

    def close(self) -> None:
        if self._judge is not None:
            self._judge.close()
            self._judge = None
