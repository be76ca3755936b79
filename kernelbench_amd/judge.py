"""What many evaluations share: the settings, the target, the fork server and the builder."""

import copy
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING

from .cache import Progress, silent
from .defences import Defence
from .errors import HarnessError
from .sandbox.client import Sandbox
from .settings import Settings
from .submissions.submission import Submission
from .toolchain.prerequisites import require_prerequisites

if TYPE_CHECKING:
    from .build.supply import Supply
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
            from .targets.visibility import visible_cards
            from .tensors.global_state import set_tf32, share_cores
            from .timing.seats import Seats
            from .worker.card_check import problem_with_card

            self.target = select_target(settings.target, settings.arch)
            self.builder = Builder(self.target, self.sandbox, settings, progress)
        except BaseException:
            self.sandbox.close()
            raise
        cards = visible_cards(self.target) if self.target.is_gpu else []
        self._seats = Seats(
            [replace(card, check=partial(problem_with_card, self.sandbox, card)) for card in cards]
        )
        self._supply: Supply | None = None
        set_tf32(settings.tf32)
        share_cores(judges_on_machine)

    def variant(self, settings: Settings, without: Collection[Defence] = ()) -> "Judge":
        """It shares this judge's target and processes, and is not to be closed."""
        variant = copy.copy(self)
        variant.settings, variant.defences = settings, self.defences - set(without)
        return variant

    def seated(self, supply: "Supply | None" = None) -> "Judge":
        """A variant for one attempt, whose target is the card that this process now uses."""
        import torch

        from .tensors.global_state import set_tf32

        seated = copy.copy(self)
        seated._supply = supply
        set_tf32(self.settings.tf32)
        if self.target.is_gpu:
            seated.target = self._seats.card()
            try:
                torch.cuda.set_device(seated.target.index)
                torch.cuda.synchronize()
            except RuntimeError as error:
                raise HarnessError(
                    f"this judge cannot use its card ({str(error).splitlines()[0]}). "
                    "Check the card, then add --kb-resume."
                ) from error
        return seated

    def take_out_card(self, failure: str) -> None:
        self._seats.take_out(failure)
        self.progress(f"{failure}, and is taken out")

    def set_up(self) -> None:
        """Does now the one-off work that builds would otherwise do as they need it."""
        from .targets.base import Unit

        require_prerequisites()
        typical = [Unit("main.cpp", "#include <torch/extension.h>", ())]
        self.target.compiler.prepare(typical, "lean", self.progress)
        self.target.compiler.prepare(typical, "full", self.progress)

    @contextmanager
    def candidate(
        self, submission: Submission, task_bytes: int, launcher: Sequence[str] = ()
    ) -> "Iterator[Candidate]":
        """A new confined process, which has not imported the submission yet.

        `launcher` is a command that starts the one appended to it.
        """
        from .build.supply import Supply
        from .worker import child, relaunch
        from .worker.candidate import Candidate

        compiler = self.target.compiler
        compiler.prepare([], "lean", self.progress)
        # The task's own tensors are not the submission's spending.
        limit_bytes = int(self.settings.memory_limit_gib * 2**30) + task_bytes
        with self.sandbox.job(
            partial(relaunch.main, launcher) if launcher else child.main,
            memory_limit_bytes=limit_bytes,
            readable=compiler.readable,
            devices=self.target.device_files,
            environment=self.target.mask,
        ) as job:
            builds = (self.builder, self._supply or Supply.in_place())
            yield Candidate(job, submission, *builds, self.target, self.settings, self.defences)

    def close(self) -> None:
        self._seats.leave()
        self.sandbox.close()

    def __enter__(self) -> "Judge":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close()
