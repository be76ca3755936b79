"""The `folder` submitter: files that exist already, found as `--kernels` finds them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ...failures import Failure
from ...submissions.discovery import Folder, discover
from ...submissions.submission import Submission
from ...tasks.task import Task
from ..job import Declined, Job


@dataclass(frozen=True)
class FolderSubmitter:
    path: Path

    def submit(self, job: Job) -> Iterator[Submission]:
        if not (samples := samples_in(self.path, job)):
            raise Declined(f"{self.path} has nothing for it")
        yield from samples


def samples_in(path: Path, job: Job) -> list[Submission]:
    folder = _discovered(path, tuple(job.search.tasks))
    try:
        return [folder.tree.read(entry) for entry in folder.samples.get(job.task_id, [])]
    except Failure as failure:
        raise Declined(failure.reason) from None


@lru_cache(maxsize=1)
def _discovered(path: Path, tasks: tuple[Task, ...]) -> Folder:
    return discover(path, tasks)
