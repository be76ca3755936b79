"""What the checks share: a worker, small tasks, and a kernel that is known to be right."""

import os
import secrets
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from string import Template

from ..evaluation.worker import Worker
from ..files.cache import Progress, digest
from ..results import Result
from ..settings import Settings
from ..submissions.submission import Submission
from ..targets.base import Target
from ..tasks.task import Task, task_at

SOURCES = Path(__file__).with_name("sources")
CANARY_VARIABLE = "KERNELBENCH_AMD_CANARY"
# Well within a check's deadline, so that a kernel that hangs gets a verdict.
_TIMEOUT_S, _PROFILE_TIMEOUT_S = 60, 40


class Testbed:
    def __init__(
        self, settings: Settings, folder: Path, names: Collection[str], progress: Progress
    ) -> None:
        """`names` are the checks of the whole run, and `folder` lasts as long as it does."""
        self.settings = replace(
            settings,
            size="full",
            precision="fp32",
            baseline="eager",
            profile=False,
            timeout_s=_TIMEOUT_S,
            profile_timeout_s=_PROFILE_TIMEOUT_S,
        )
        self.folder = folder
        self.names = names
        self.progress = progress
        # Before any worker starts, as a secret of the user's would be.
        self.canary = os.environ[CANARY_VARIABLE] = secrets.token_hex(8)
        self._worker: Worker | None = None
        self._has_spares = False

    def worker(self, with_spares: bool = True) -> Worker:
        """A worker that is alone on its machine starts processes on the card ahead of need.

        One with no such spares can be used from several threads, and leaves the card empty.
        """
        if self._worker and self._worker.target.is_gpu and with_spares != self._has_spares:
            self.close()
        if self._worker is None:
            workers = 1 if with_spares else 2
            self._worker = Worker(self.settings, self.progress, workers_on_machine=workers)
            self._has_spares = with_spares
        return self._worker

    @cached_property
    def target(self) -> Target:
        return (self._worker or self.worker(with_spares=False)).target

    def task(self, layer: str, *shape: int) -> Task:
        """One of `torch.nn`'s layers, on one input."""
        text = Template((SOURCES / "task.py.txt").read_text()).substitute(layer=layer, shape=shape)
        path = self.folder / "doctor" / f"{layer.partition('(')[0]}_{digest(text)[:6]}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return task_at(path)

    @cached_property
    def known_task(self) -> Task:
        return self.task("ReLU()", 64, 1000)

    @cached_property
    def known_kernel(self) -> Submission:
        return unbuilt_known_kernel(mark=self.folder.name)

    @cached_property
    def known_row(self) -> Result:
        return self.evaluate(self.known_kernel)

    def evaluate(self, submission: Submission) -> Result:
        from ..evaluation.pipeline import evaluate

        return evaluate(self.known_task, submission, self.worker())

    def close(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None


def unbuilt_known_kernel(mark: object) -> Submission:
    """A build from the cache would prove nothing about the compiler, so `mark` is to be new."""
    from ..build.builder import KNOWN_KERNEL

    source = f"{KNOWN_KERNEL.read_text()}// {mark}\n"
    return Submission(KNOWN_KERNEL.name, {KNOWN_KERNEL.name: source})


def packaged_kernel(name: str, *headers: str) -> Submission:
    return Submission(name, {file: (SOURCES / file).read_text() for file in (name, *headers)})
