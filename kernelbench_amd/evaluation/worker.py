"""What many evaluations share: the settings, the target, the fork server and the builder."""

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING

from ..build.toolchain.prerequisites import require_prerequisites
from ..errors import HarnessError
from ..files.cache import Progress, silent
from ..runtime.defences import Defence
from ..runtime.sandbox.channel import Channel
from ..runtime.sandbox.client import ConfinedProcess, Sandbox
from ..settings import Settings
from ..submissions.submission import Submission
from ..targets.device_files import may_use_a_card

if TYPE_CHECKING:
    from ..build.build_set import BuildSet
    from ..runtime.child_process import ChildProcess
    from ..runtime.replay_process import ReplayProcess
    from ..runtime.sampler_process import SamplerProcess
    from ..tasks.sizing.sizes import Size


class Worker:
    def __init__(
        self,
        settings: Settings,
        progress: Progress = silent,
        hidden: Sequence[Path] = (),
        workers_on_machine: int = 1,
    ) -> None:
        """No submission can read the folders in `hidden`."""
        self.settings = settings
        self.progress = progress
        self.defences = frozenset(Defence) - (set() if settings.sanitizer else {Defence.SANITIZER})
        # Huge pages spare many page faults in emulation, where tensors are in host memory. On a
        # card, Linux could pause a timed call to make one.
        huge_pages = not may_use_a_card(settings.target)
        self.sandbox = Sandbox(["kernelbench_amd.runtime.child.preload"], hidden, huge_pages)
        try:
            # Only now, so that the fork server and this process import torch side by side.
            from ..build.builder import Builder
            from ..runtime.card_check import problem_with_card
            from ..runtime.card_choice import CardChoice
            from ..runtime.spare_processes import SpareProcesses
            from ..runtime.tensors.global_state import set_tf32, share_cores
            from ..targets.selection import select_target
            from ..targets.visibility import visible_cards

            self.target = select_target(settings.target, settings.arch)
            if not self.target.is_gpu:
                self.sandbox.preload("kernelbench_amd.runtime.child.absent_cuda_backend")
            if self.target.compiler.hipifies:
                self.sandbox.preload("kernelbench_amd.build.hipify")
            self.builder = Builder(self.target, self.sandbox, settings, progress)
        except BaseException:
            self.sandbox.close()
            raise
        cards = visible_cards(self.target) if self.target.is_gpu else []
        self._cards = CardChoice(
            [replace(card, check=partial(problem_with_card, self.sandbox, card)) for card in cards]
        )
        # Workers that share a card make their contexts while they queue for it.
        is_alone = self.target.is_gpu and workers_on_machine == 1
        self._spares = SpareProcesses() if is_alone else None
        set_tf32(settings.tf32)
        share_cores(workers_on_machine)

    def variant(self, settings: Settings, without: Collection[Defence] = ()) -> "Worker":
        """It shares this worker's target and processes, and is not to be closed."""
        variant = copy.copy(self)
        variant.settings, variant.defences = settings, self.defences - set(without)
        return variant

    def on_card(self) -> "Worker":
        """A variant for one attempt, whose target is the card that this process now uses."""
        import torch

        from ..runtime.tensors.global_state import set_tf32

        on_card = copy.copy(self)
        set_tf32(self.settings.tf32)
        if self.target.is_gpu:
            on_card.target = self._cards.card()
            try:
                torch.cuda.set_device(on_card.target.index)
                torch.cuda.synchronize()
            except RuntimeError as error:
                raise HarnessError(
                    f"this worker cannot use its card ({str(error).splitlines()[0]}). "
                    "Check the card, then add --kb-resume."
                ) from error
        return on_card

    def take_out_card(self, failure: str) -> None:
        self._cards.take_out(failure)
        self.progress(f"{failure}, and is taken out")

    def set_up(self) -> None:
        """Does now the one-off work that builds would otherwise do as they need it."""
        from ..targets.base import Unit

        require_prerequisites()
        typical = [Unit("main.cpp", "#include <torch/extension.h>", ())]
        self.target.compiler.prepare(typical, "lean", self.progress)

    @contextmanager
    def start_child(
        self,
        submission: Submission,
        size: "Size",
        builds: "BuildSet | None" = None,
        launcher: Sequence[str] = (),
    ) -> "Iterator[ChildProcess]":
        """A new confined process, which has not imported the submission yet.

        `launcher` is a command that starts the one appended to it.
        """
        from ..build.build_set import BuildSet
        from ..runtime.child import main, relaunch
        from ..runtime.child_process import ChildProcess
        from ..runtime.regions import HostRegion

        self.target.compiler.prepare([], "lean", self.progress)
        builds = builds or BuildSet(postponements_left=0)
        serve = partial(relaunch.main, launcher) if launcher else main.serve
        plan_file = HostRegion.create(self._memory_limit_bytes(size))
        with closing(plan_file), self._start(serve, size) as process:
            build = partial(builds.get, submitted=submission.files, builder=self.builder)
            conditions = (self.target, self.settings, self.defences)
            work = (size.trace.flops, size.trace.elements)
            yield ChildProcess(process, plan_file, submission, build, *conditions, *work)

    def replay_process(self, child: "ChildProcess", size: "Size") -> "ReplayProcess":
        """For the plans of `child`. The caller has to stop it."""
        from ..runtime.replay_process import ReplayProcess
        from ..runtime.replayer import replay_main

        return ReplayProcess(partial(self._start, replay_main.serve, size), child)

    def sampler_process(self, child: "ChildProcess", size: "Size") -> "SamplerProcess":
        """For the blank plan of `child`. The caller has to stop it."""
        from ..runtime.sampler import sampler_main
        from ..runtime.sampler_process import SamplerProcess

        return SamplerProcess(partial(self._start, sampler_main.serve, size), child)

    def _start(
        self, serve: Callable[[Channel], None], size: "Size"
    ) -> AbstractContextManager[ConfinedProcess]:
        limit_bytes, mask = self._memory_limit_bytes(size), self.target.mask
        start = partial(
            self.sandbox.start,
            time_limit_s=self.settings.timeout_s,
            memory_limit_bytes=limit_bytes,
            readable=self.target.compiler.readable,
            devices=self.target.device_files,
            environment=mask,
        )
        # A profiler has to start its process itself.
        if self._spares is None or isinstance(serve, partial):
            return start(serve)
        return self._spares.take(serve, start, (limit_bytes, mask))

    def _memory_limit_bytes(self, size: "Size") -> int:
        """The task's own tensors are not the submission's spending."""
        return int(self.settings.memory_limit_gib * 2**30) + size.trace.moved_bytes

    def close(self) -> None:
        if self._spares:
            self._spares.close()
        self._cards.leave()
        self.sandbox.close()

    def __enter__(self) -> "Worker":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close()
