"""The judge's handle on the process that replays a submission's plans."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from typing import Any

import torch

from ..errors import HarnessError
from ..failures import Cause, Failure
from . import protocol, replies
from .callee import START_TIMEOUT_S, Callee, CallResult
from .child_process import ChildProcess
from .protocol import Delay, PlanPlace, Told, WaveOrder
from .replies import ReplayReport, StreamWork
from .sandbox.channel import MalformedReply
from .sandbox.confined_process import ConfinedProcess
from .stopwatch import Clock
from .tensors.nested import byte_count, map_leaves, tensors_in
from .tensors.number_types import zeros_like

# A plan whose numbers came from other inputs may never end.
_TIMEOUT_FACTOR, _TIMEOUT_S = 10, 30
# In lockstep, host code may be told this share of the inputs' bytes, within these limits.
_TOLD_SHARE, _LEAST_TOLD_BYTES, _MOST_TOLD_BYTES = 0.25, 256, 2 << 20


class ReplayProcess(Callee):
    """The process starts when it is first needed, and again after any failure."""

    def __init__(
        self, start: Callable[[], AbstractContextManager[ConfinedProcess]], child: ChildProcess
    ) -> None:
        super().__init__(child.setup, child.free_s_per_call)
        self._start = start
        self._child = child
        self._running = ExitStack()
        self._process: ConfinedProcess | None = None
        self._is_ready = False
        self.has_offset_pointers = False
        """Whether any plan has given a kernel an address that is not the start of a buffer."""
        self.launch_shapes: set[tuple[str, int, int]] = set()
        """In any plan, each kernel's name, with its dynamic LDS and its workgroup's threads."""
        self.stream_work: list[StreamWork] = []
        """Of the latest plan that was loaded. Empty if its streams allow only one order."""

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def start(self, families: frozenset[str] = frozenset()) -> ConfinedProcess:
        """It returns at once, and the process makes its context on the card meanwhile."""
        if self._process is None:
            self._process = process = self._running.enter_context(self._start())
            descriptors = [process.time_limit.meter.fileno(), self._child.plan_file.descriptor]
            process.time_limit.remaining_s = START_TIMEOUT_S
            process.tell((self.setup, process.given, families), descriptors)
        return self._process

    def load(
        self, place: PlanPlace, may_compute_on_host: bool = False, is_staggered: bool = False
    ) -> None:
        request = protocol.LoadPlan(place, may_compute_on_host, is_staggered)
        reply = self._ask(request, "as its plan was loaded")
        self.has_offset_pointers |= reply["has_offset_pointers"]
        self.launch_shapes.update(map(tuple, reply["launch_shapes"]))
        self.stream_work = [StreamWork(*work) for work in reply["stream_work"]]

    def run(
        self,
        inputs: list[Any],
        expected: list[torch.Tensor],
        seed: int,
        is_muted: bool = False,
        clock: Clock | None = None,
        spares_forward: bool = False,
    ) -> CallResult[ReplayReport]:
        call = self._stage(inputs, expected, seed, is_muted)
        reply = self._ask(protocol.ReplayPlan(call, clock, spares_forward), "in the replay")
        return self._answer(call, inputs, reply, replies.replay_report(reply))

    def run_delayed(
        self, inputs: list[Any], expected: list[torch.Tensor], seed: int, delay: Delay
    ) -> CallResult[ReplayReport]:
        # Two such runs differ only in their delays.
        call = replace(self._stage(inputs, expected, seed), poison_byte=0xFF, is_reversed=False)
        reply = self._ask(protocol.ReplayDelayed(call, delay), "in the replay")
        return self._answer(call, inputs, reply, replies.replay_report(reply))

    def run_staggered(
        self, inputs: list[Any], expected: list[torch.Tensor], seed: int, order: WaveOrder
    ) -> CallResult[ReplayReport]:
        # Two such runs differ only in their order.
        call = replace(self._stage(inputs, expected, seed), poison_byte=0xFF)
        reply = self._ask(protocol.ReplayStaggered(call, order), "in the replay")
        return self._answer(call, inputs, reply, replies.replay_report(reply))

    def run_in_lockstep(
        self,
        inputs: list[Any],
        expected: list[torch.Tensor],
        seed: int,
        secret_count: int,
        is_muted: bool = False,
        spares_forward: bool = False,
    ) -> CallResult[ReplayReport]:
        """The host code runs on blank tensors, and each of its steps runs here on the real ones.

        Only the first `secret_count` tensors are worth hiding.
        """
        hidden, budget_bytes = _hidden(tensors_in(inputs)[:secret_count])
        call = self._stage(inputs, expected, seed, is_muted)
        self._ask(
            protocol.BeginLockstep(call, hidden, budget_bytes, spares_forward), "in the replay"
        )
        numbers = iter(range(len(tensors_in(inputs))))

        def blanked(tensor: torch.Tensor) -> torch.Tensor:
            return zeros_like(tensor) if next(numbers) in hidden else tensor

        def run_piece(place: PlanPlace) -> Told:
            told = self._ask(protocol.RunPiece(place, is_last=False), "in the replay")["told"]
            return Told(told.get("result"), told.get("buffers", {}))

        blanks = map_leaves(torch.Tensor, blanked, inputs)
        last = self._child.call_in_lockstep(blanks, expected, seed, hidden, run_piece)
        reply = self._ask(protocol.RunPiece(last, is_last=True), "in the replay")
        return self._answer(call, inputs, reply, replies.replay_report(reply))

    def own_and_other_ms(self) -> tuple[float, float]:
        """The latest plan's time in the submission's own kernels, and in its other steps."""
        reply = self._ask(protocol.TimeSteps(), "in the replay")
        return reply["own_ms"], reply["other_ms"]

    def stop(self) -> None:
        """Ends the process, and only then frees the memory that it shares."""
        self._process, self._is_ready = None, False
        try:
            self._running.close()
        finally:
            self._exchange.close()

    def _ask(self, request: object, when: str, descriptors: Sequence[int] = ()) -> dict[str, Any]:
        process = self._ready_process()
        for name, code in (self._child.device_code | self._child.staggered_code).items():
            if not (process.given / name).exists():
                (process.given / name).write_bytes(code)
        limit_s = _TIMEOUT_FACTOR * self._child.slowest_call_s + _TIMEOUT_S + self.free_s_per_call
        process.time_limit.remaining_s = limit_s
        try:
            reply = self._exchange_with(process, request, when, descriptors)
        except Failure:
            self.stop()
            raise
        return reply

    def _exchange_with(
        self, process: ConfinedProcess, request: object, when: str, descriptors: Sequence[int]
    ) -> dict[str, Any]:
        try:
            process.tell(request, descriptors)
            reply = process.listen()
        except TimeoutError:
            self.may_have_hurt_the_card = True
            raise Failure(Cause.OUT_OF_TIME, f"it did not end {when}") from None
        except (EOFError, MalformedReply):
            self.may_have_hurt_the_card = True
            ending = process.end()
            raise replies.death(ending, ending.output_tail, when) from None
        state = replies.device_state_in(reply)
        self.may_have_hurt_the_card |= state.error_code != 0
        self.faults = [
            replace(f, message=self._child.located(f.message)) for f in replies.faults_in(reply)
        ]
        if state.is_card_full:
            reason = "its replay needs more memory than this card has free. Try --kb-size=small."
            raise Failure(Cause.OUT_OF_MEMORY, reason)
        if stop := replies.emulator_stop_in(reply):
            raise Failure(stop.cause, self._child.located(stop.reason))
        if reply["kind"] == "error":
            raise Failure(Cause.EXCEPTION, reply["message"])
        return reply

    def _ready_process(self) -> ConfinedProcess:
        process = self.start()
        if not self._is_ready:
            try:
                process.listen()
            except (EOFError, TimeoutError) as error:
                said = process.end().output_tail.strip().rpartition("\n")[2]
                raise HarnessError(
                    f"the process that replays plans did not start ({said}). "
                    "Run `kernelbench-amd doctor`."
                ) from error
            self._is_ready = True
        return process


def _hidden(secrets: list[torch.Tensor]) -> tuple[frozenset[int], int]:
    """Small inputs, such as lengths and labels, are shown to host code from its budget."""
    budget_bytes = int(
        min(max(_TOLD_SHARE * byte_count(secrets), _LEAST_TOLD_BYTES), _MOST_TOLD_BYTES)
    )
    hidden, shown_bytes = set(range(len(secrets))), 0
    for index in sorted(hidden, key=lambda index: secrets[index].nbytes):
        shown_bytes += secrets[index].nbytes
        if shown_bytes <= budget_bytes // 2:
            hidden.remove(index)
    return frozenset(hidden), budget_bytes
