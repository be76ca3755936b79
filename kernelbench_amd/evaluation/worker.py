"""What many evaluations share: the settings, the target, the fork server and the builder."""

import copy
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, TypeVar

from ..build.toolchain.prerequisites import require_prerequisites
from ..errors import HarnessError
from ..failures import Failure
from ..files.cache import Progress, silent
from ..runtime.defences import Defence
from ..runtime.sandbox.channel import Channel
from ..runtime.sandbox.client import Sandbox
from ..runtime.sandbox.collector import paused_collector
from ..runtime.sandbox.confined_process import ConfinedProcess
from ..runtime.sandbox.library_settings import library_variables
from ..settings import Settings
from ..submissions.submission import Submission
from ..targets.device_files import may_use_a_card

if TYPE_CHECKING:
    from ..build.build_set import BuildSet
    from ..build.builder import Build
    from ..build.request import BuildRequest
    from ..runtime.card_process import CardLease
    from ..runtime.child_process import ChildProcess
    from ..runtime.replay_process import ReplayProcess
    from ..runtime.sampler_process import SamplerProcess
    from ..targets.base import Target
    from ..tasks.sizing.sizes import Size

_T = TypeVar("_T")
_Job = tuple[Settings, frozenset[Defence], Callable[["Worker"], object]]
_CHILD_MODULES = "kernelbench_amd.runtime.child.preload"
# Each new card process would otherwise import them while it holds a slot.
_CARD_PROCESS_MODULES = (_CHILD_MODULES, f"{__package__}.pipeline")


class Worker:
    def __init__(
        self,
        settings: Settings,
        progress: Progress = silent,
        hidden: Sequence[Path] = (),
        workers_on_machine: int = 1,
        keeps_off_cards: bool = False,
    ) -> None:
        """No submission can read the folders in `hidden`.

        With `keeps_off_cards`, the caller promises to use a card only through `run_on_card`, and
        not to have computed with torch yet. If the target needs it, that runs in a card process.
        """
        # torch's idle threads would spin, on the cores that the builds and the submission need.
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        self.settings = settings
        self.progress = progress
        self.defences = frozenset(Defence) - (set() if settings.sanitizer else {Defence.SANITIZER})
        # Huge pages spare many page faults in emulation, where tensors are in host memory. On a
        # card, Linux could pause a timed call to make one.
        huge_pages = not may_use_a_card(settings.target)
        self.sandbox = Sandbox([_CHILD_MODULES], hidden, huge_pages)
        try:
            # Only now, so that the fork server and this process import torch side by side.
            with paused_collector():
                from ..build.builder import Builder
                from ..runtime.card_check import problem_with_card
                from ..runtime.card_choice import CardChoice
                from ..runtime.card_process import CardProcess
                from ..runtime.card_slots import SLOTS_PER_CARD
                from ..runtime.card_survey import survey, survey_in_a_fork
                from ..runtime.spare_processes import SpareProcesses
                from ..runtime.tensors.global_state import set_tf32, share_cores
                from ..targets.selection import must_keep_off_cards

            keeps_off_cards = keeps_off_cards and must_keep_off_cards(settings.target)
            found_apart = survey_in_a_fork(settings) if keeps_off_cards else None
            self.target, cards = found_apart or survey(settings)
            if not self.target.is_gpu:
                self.sandbox.preload("kernelbench_amd.runtime.child.absent_cuda_backend")
            if self.target.compiler.hipifies:
                self.sandbox.preload("kernelbench_amd.standalone.hipify")
            self.builder = Builder(self.target, self.sandbox, settings, lambda m: self.progress(m))
        except BaseException:
            self.sandbox.close()
            raise
        cards = [replace(c, check=partial(problem_with_card, self.sandbox, c)) for c in cards]
        self._cards = CardChoice(cards)
        # Workers that share a card make their contexts while they queue for it.
        is_alone = self.target.is_gpu and workers_on_machine == 1
        self._spares = SpareProcesses() if is_alone else None
        set_tf32(settings.tf32)
        share_cores(workers_on_machine)
        self._has_too_few_slots = workers_on_machine > SLOTS_PER_CARD * len(cards)
        # A worker has the first of these, and its copy in the card process has the second.
        self._card_process: CardProcess | None = None
        self._lease: CardLease | None = None
        if cards and found_apart:
            self._card_process = CardProcess(
                cards, self._cards, self._spares, progress, self._move_in, _CARD_PROCESS_MODULES
            )
        elif cards and keeps_off_cards:
            progress(
                "this process had opened the card already, so it keeps its queues there. With "
                "many workers that spoils the times. Turn off the pytest plugin that opened it."
            )

    def variant(self, settings: Settings, without: Collection[Defence] = ()) -> "Worker":
        """It shares this worker's target and processes, and is not to be closed."""
        variant = copy.copy(self)
        variant.settings, variant.defences = settings, self.defences - set(without)
        return variant

    @property
    def has_card_process(self) -> bool:
        return self._card_process is not None

    def run_on_card(self, job: Callable[["Worker"], _T], opens_card: bool = True) -> _T:
        """`job` and its value may be pickled, and it may run twice. It has to catch its errors.

        Without `opens_card`, it leaves its place on the card to a process that it starts.
        """
        if self._card_process is None:
            return job(self)
        outcome: _T = self._card_process.run((self.settings, self.defences, job), opens_card)
        return outcome

    def card(self) -> "Target":
        """The target, on the card that this worker now uses."""
        return (self._lease or self._cards).card() if self.target.is_gpu else self.target

    def on_card(self) -> "Worker":
        """A variant for one attempt, whose target is the card that this process now uses."""
        import torch

        from ..runtime.tensors.global_state import set_tf32

        on_card = copy.copy(self)
        set_tf32(self.settings.tf32)
        if self.target.is_gpu:
            on_card.target = self.card()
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
        (self._lease or self._cards).take_out(failure)
        self.progress(f"{failure}, and is taken out")

    def set_up(self) -> None:
        """Does now the one-off work that builds would otherwise do as they need it."""
        from ..targets.base import Unit

        require_prerequisites()
        typical = [Unit("main.cpp", "#include <torch/extension.h>", ())]
        self.target.compiler.prepare(typical, "lean", self.progress)

    def prepare_toolchain(self) -> None:
        self.target.compiler.prepare([], "lean", self.progress)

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

        self.prepare_toolchain()
        builds = builds or BuildSet(postponements_left=0)
        serve = partial(relaunch.main, launcher) if launcher else main.serve
        plan_file = HostRegion.create(self._memory_limit_bytes(size))

        def build(request: "BuildRequest", holds_card: bool) -> "Build | Failure":
            keeps_others_waiting = holds_card or self.is_slot_wanted()
            return builds.get(request, submission.files, self.builder, keeps_others_waiting)

        with closing(plan_file), self._start(serve, size) as process:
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

    def _move_in(self, lease: "CardLease") -> Callable[[_Job], object]:
        """Makes this copy of the worker, in a new card process, the one that uses the card."""

        def run(job: _Job) -> object:
            variant = copy.copy(self)
            variant.settings, variant.defences, work = job
            return work(variant)

        self._lease, self.progress = lease, lease.progress
        if lease.opens_card:
            self.on_card()
        return run

    def is_slot_wanted(self) -> bool:
        """With more workers than slots, one soon will be."""
        return bool(self._lease and (self._has_too_few_slots or self._lease.slots.are_wanted()))

    def _start(
        self, serve: Callable[[Channel], None], size: "Size"
    ) -> AbstractContextManager[ConfinedProcess]:
        return self.start_process(serve, self._memory_limit_bytes(size))

    def start_process(
        self, serve: Callable[[Channel], None], memory_limit_bytes: int
    ) -> AbstractContextManager[ConfinedProcess]:
        mask = self.target.mask
        start = partial(
            self.sandbox.start,
            time_limit_s=self.settings.timeout_s,
            memory_limit_bytes=memory_limit_bytes,
            readable=self.target.compiler.readable,
            devices=self.target.device_files,
            environment=mask,
        )
        has_no_room = self._lease and not self._lease.slots.has_all
        # A profiler has to start its process itself.
        if self._spares is None or has_no_room or isinstance(serve, partial):
            return start(serve)
        return self._spares.take(serve, start, (memory_limit_bytes, mask, library_variables()))

    def _memory_limit_bytes(self, size: "Size") -> int:
        """The task's own tensors are not the submission's spending."""
        return int(self.settings.memory_limit_gib * 2**30) + size.trace.moved_bytes

    def close(self) -> None:
        if self._card_process:
            self._card_process.close()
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
