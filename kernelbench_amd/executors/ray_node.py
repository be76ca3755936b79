"""What runs on a Ray cluster's machines. All that it needs arrives in its arguments."""

import os
import platform
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import torch

from ..build.builder import Build, Builder
from ..build.request import BuildRequest
from ..errors import HarnessError, UsageError
from ..evaluation.context import Attempt
from ..evaluation.pipeline import run_attempt
from ..evaluation.worker import Worker
from ..failures import Failure
from ..files.cache import package_digest, silent
from ..results import Result
from ..runtime.sandbox.client import Sandbox
from ..settings import Settings
from ..submissions.submission import Submission
from ..targets.selection import target_for_builds
from ..tasks.task import Task


@cache
def software() -> dict[str, str]:
    """What machines have to agree on, to share builds and to give the same verdicts."""
    return {
        "kernelbench-amd": package_digest(),
        "torch": str(torch.__version__),
        "python": ".".join(platform.python_version_tuple()[:2]),
    }


class NodeWorker:
    """It lasts for the run, as a process cannot move to another card once it has used one."""

    def start(self, settings: Settings, hidden: Sequence[Path]) -> tuple[dict[str, str], ...] | str:
        """Its target and its software, or why it cannot judge."""
        try:
            self._worker = Worker(settings, silent, hidden, keeps_off_cards=True)
            self._worker.set_up()
        except (UsageError, HarnessError) as error:
            return f"{platform.node()}: {error}"
        return self._worker.target.where, software()

    def attempt(
        self, task: Task, submission: Submission, settings: Settings, attempt: Attempt
    ) -> Result | Attempt:
        try:
            if not self._worker.has_card_process:
                self._worker.on_card()
        except HarnessError:
            os._exit(1)  # Its own context is spoilt, and a new process gets a new one.
        return run_attempt(task, submission, self._worker.variant(settings), attempt)


def build(
    request: BuildRequest,
    submitted: Mapping[str, str],
    settings: Settings,
    where: Mapping[str, str],
    wanted_software: Mapping[str, str],
) -> Build | Failure | None:
    """None if this machine cannot build for the workers, who then do it themselves."""
    if software() != wanted_software:
        return None
    try:
        target = target_for_builds(where["target"], where["arch"], settings.arch)
        return Builder(target, _sandbox(), settings, silent).build(request, submitted)
    except Failure as failure:
        return failure.detached()
    except (UsageError, HarnessError, OSError):
        return None


@cache
def _sandbox() -> Sandbox:
    return Sandbox(["kernelbench_amd.runtime.child.preload"])
