"""What many evaluations share: the settings, the target, the fork server and the builder."""

import copy
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING

from .cache import Progress, silent
from .defences import Defence
from .sandbox.client import Sandbox
from .settings import Settings
from .submissions.submission import Submission
from .toolchain.prerequisites import require_prerequisites

if TYPE_CHECKING:
    from .worker.candidate import Candidate


class Judge:
    def __init__(
        self,
        settings: Settings,
        progress: Progress = silent,
        hidden: Sequence[Path] = (),
        judges_on_machine: int = 1,
    ) -> None:
        """No submission can read the folders in `hidden`."""
        self.settings = settings
        self.progress = progress
        self.defences = frozenset(Defence) - (set() if settings.sanitizer else {Defence.SANITIZER})
        self.sandbox = Sandbox(["kernelbench_amd.worker.preload"], hidden)
        try:
            # Only now, so that the fork server and this process import torch side by side.
            from .build.builder import Builder
            from .targets.selection import select_target
            from .tensors.global_state import set_tf32, share_cores

            self.target = select_target(settings.target, settings.arch)
        except BaseException:
            self.sandbox.close()
            raise
        self.builder = Builder(self.target, self.sandbox, settings, progress)
        set_tf32(settings.tf32)
        share_cores(judges_on_machine)

    def variant(self, settings: Settings, without: Collection[Defence] = ()) -> "Judge":
        """For the auditor. It shares this judge's target and processes, and is not to be closed."""
        variant = copy.copy(self)
        variant.settings, variant.defences = settings, self.defences - set(without)
        return variant

    def set_up(self) -> None:
        """Does now the one-off work that builds would otherwise do as they need it."""
        from .targets.base import Unit

        require_prerequisites()
        typical = [Unit("main.cpp", "#include <torch/extension.h>", ())]
        self.target.compiler.prepare(typical, "lean", self.progress)
        self.target.compiler.prepare(typical, "full", self.progress)

    @contextmanager
    def candidate(self, submission: Submission, task_bytes: int) -> "Iterator[Candidate]":
        """A new confined process, which has not imported the submission yet."""
        from .worker import child
        from .worker.candidate import Candidate

        compiler = self.target.compiler
        compiler.prepare([], "lean", self.progress)
        # The task's own tensors are not the submission's spending.
        limit_bytes = int(self.settings.memory_limit_gib * 2**30) + task_bytes
        with self.sandbox.job(
            child.main,
            memory_limit_bytes=limit_bytes,
            readable=compiler.readable,
            devices=self.target.device_files,
        ) as job:
            yield Candidate(
                job, submission, self.builder, self.target, self.settings, self.defences
            )

    def close(self) -> None:
        self.sandbox.close()

    def __enter__(self) -> "Judge":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close()
