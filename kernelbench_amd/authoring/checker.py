"""Judges one file at a time in this process, which stays warm between them."""

import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ..errors import UsageError
from ..evaluation.blame import status_of
from ..evaluation.dump_files import move_dump
from ..evaluation.unjudged import unjudged
from ..evaluation.worker import Worker
from ..failures import Failure
from ..files.cache import Progress
from ..results import Result, Status
from ..settings import Settings, secret_seed
from ..submissions.single_file import tree_around
from ..submissions.submission import Submission
from ..tasks.task import Task


@dataclass(frozen=True)
class Checked:
    result: Result
    submission: Submission | None
    """None if it could not be read."""
    dumped: list[str]


def paths_read(path: Path, task_path: Path) -> list[Path]:
    """Those whose change would change the submission."""
    try:
        tree, entry = tree_around(path, task_path)
        return [path, *(tree.root / each for each in tree.read_with_paths(entry)[1])]
    except (Failure, UsageError):
        return [path]


class Checker:
    def __init__(self, settings: Settings, has_seed: bool, progress: Progress) -> None:
        """Without `has_seed`, each check gets a new secret one."""
        self._worker = Worker(settings, progress, keeps_off_cards=True)
        self.target = self._worker.target
        self.settings = replace(settings, target=self.target.name)
        self._has_seed = has_seed
        # What a copy of this process imports is lost with it, so the first check makes none.
        self._is_warm = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.close()

    def check(
        self, path: Path, task: Task, dump: Path | None = None, seed: int | None = None
    ) -> Checked:
        """`seed` is that of another check, whose inputs this one is to get."""
        from ..evaluation.context import Attempt  # These import torch.
        from ..evaluation.pipeline import evaluate

        usual_seed = self.settings.seed if self._has_seed else secret_seed()
        settings = replace(self.settings, seed=usual_seed if seed is None else seed)
        tree, entry = tree_around(path, task.path)
        submission = None
        # Beside its place, so that large tensors are not copied there from another disk.
        with tempfile.TemporaryDirectory(dir=dump, prefix=".saving-") as staging:
            latest = Path(staging, "latest")
            try:
                submission = tree.read(entry)
                attempt = Attempt(
                    shows_phases=True,
                    has_spare_core=self._is_warm and len(os.sched_getaffinity(0)) > 1,
                    dump_folder=latest if dump else None,
                )
                result = evaluate(task, submission, self._worker.variant(settings), attempt)
            except Failure as failure:
                why = (status_of(failure), failure.reason)
                result = unjudged(task, entry, *why, settings, self.target.where)
            dumped = move_dump(latest, dump, result.status != Status.PASSED) if dump else []
        self._is_warm = True
        return Checked(replace(result, submission=entry), submission, dumped)
