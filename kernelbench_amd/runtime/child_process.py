"""The judge's handle on a running submission. Each method raises a `Failure` on its faults."""

import itertools
import re
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from ..build.builder import Build
from ..build.request import BuildRequest
from ..build.toolchain.resource_report import KernelResources
from ..errors import HarnessError
from ..failures import Cause, Failure
from ..settings import Settings
from ..submissions.submission import Submission
from ..targets.base import DeviceState, Target, WaveUse
from . import protocol, replies
from .defences import Defence
from .exchange import Exchange
from .protocol import Route, Slot
from .replies import CallReport, Fault, field
from .sandbox.channel import MalformedReply
from .sandbox.client import ConfinedProcess
from .stopwatch import Clock
from .tensors.nested import leaves, tensors_in

# Build time is outside the deadline, so this bounds it instead.
_MAX_BUILDS = 32
_START_TIMEOUT_S = 300
# NaN in every floating-point type, then a large number of each sign, as fmax and fmin skip NaN.
_POISON_BYTES = (0xFF, 0x7B, 0xFB)
_DRY_RUN_TIMEOUT_S = 10
# How the emulator names a line: the library, the compiled file and the line's number.
_PLACE = re.compile(r"\{([\w.]+)\|([^{}\n]*):(\d{1,9})\}")
# With its launches skipped, a submission may wait for ever for what a kernel would have written.
_MUTED_TIMEOUT_FACTOR, _MUTED_TIMEOUT_S = 10, 5
# With no card, the operators that stay in PyTorch run on one core, and at least this fast.
_SLOWEST_FLOPS_PER_S, _SLOWEST_ELEMENTS_PER_S = 2e9, 2e7


@dataclass(frozen=True)
class CallResult:
    outputs: list[torch.Tensor]
    changed_inputs: list[int]
    report: CallReport
    least_ms: float
    """What forward took at the least, by the judge's own clock."""


class ChildProcess:
    def __init__(
        self,
        process: ConfinedProcess,
        submission: Submission,
        build: Callable[..., Build | Failure],
        target: Target,
        settings: Settings,
        defences: frozenset[Defence],
        task_flops: int,
        task_elements: int,
    ) -> None:
        self.submission = submission
        self.is_loaded = False
        self.failed_build: Failure | None = None
        """Set while the latest build is a failed one, whose exception the submission may catch."""
        self.routes: set[Route] = set()
        self.notes: dict[tuple[str, str], None] = {}
        """Findings that are no offence, in the order in which they came."""
        self.confinement_gaps = process.confinement_gaps
        self.may_have_hurt_the_card = False
        # These describe the latest request.
        self.device_state = DeviceState()
        self.faults: list[Fault] = []
        self.ran_in_reverse = False
        self.lane_steps = 0

        self._process = process
        self._exchange = Exchange(target.torch_device, self._attach)
        self._build = build
        self._target = target
        self._settings = settings
        self._prepare = protocol.Prepare(
            *(submission, target.torch_device, target.arch, target.compiler.support),
            *(settings.tf32, defences, settings.timeout_s, task_flops + task_elements),
        )
        operators_s = task_flops / _SLOWEST_FLOPS_PER_S + task_elements / _SLOWEST_ELEMENTS_PER_S
        self._free_s_per_call = 0 if target.is_gpu else operators_s
        self._limit = f"{settings.timeout_s:g} s (--kb-timeout)"
        self._holds_card = False
        self._may_reverse = not target.is_gpu and Defence.SANITIZER in defences
        is_poisoned = Defence.POISONED_MEMORY in defences
        self._poisons = itertools.cycle(_POISON_BYTES if is_poisoned else [0])
        self._poison = self._call_count = self._build_count = 0
        self._builds: dict[str, Build] = {}
        self._reported: set[tuple[str, str]] = set()
        self._slowest_s = 0.0

    @property
    def libraries_built(self) -> int:
        return len(self._builds)

    @property
    def kernels(self) -> list[KernelResources]:
        return [kernel for build in self._builds.values() for kernel in build.kernels]

    @property
    def wave_use(self) -> WaveUse:
        return max((build.wave_use for build in self._builds.values()), default=WaveUse.NONE)

    @property
    def built_sources(self) -> str:
        return "\n".join(text for b in self._builds.values() for text in b.compiled.values())

    @property
    def is_running(self) -> bool:
        return not self._process.has_ended

    def load(
        self, constants: dict[str, object], imports: list[str], patience_s: float = _START_TIMEOUT_S
    ) -> None:
        """`patience_s` is for the process to start, before any submitted code runs."""
        limit = self._process.time_limit
        limit.remaining_s = patience_s
        try:
            self._process.ask(self._prepare, [limit.meter.fileno()])
        except (EOFError, TimeoutError) as error:
            said = self._process.end().output_tail.strip().rpartition("\n")[2]
            said = f"no answer in {patience_s:g} s" if isinstance(error, TimeoutError) else said
            raise HarnessError(
                f"a confined process cannot use the {self._target.name} target ({said}). "
                "Run `kernelbench-amd doctor`."
            ) from error
        limit.remaining_s = self._settings.timeout_s
        self._ask(protocol.Import(constants, imports), "while it was imported")
        self.is_loaded = True

    def open_card(self) -> None:
        self._ask(protocol.OpenCard(), "before ModelNew()")

    def construct(self, request: protocol.Construct) -> None:
        """On a GPU, the caller holds the card's lock from here on."""
        self._holds_card = self._target.is_gpu
        self._process.time_limit.remaining_s += self._free_s_per_call
        self._ask(request, "in ModelNew()")

    def call(
        self,
        inputs: list[Any],
        expected: list[torch.Tensor],
        seed: int,
        is_traced: bool = False,
        is_muted: bool = False,
        clock: Clock | None = None,
        is_profiled: bool = False,
    ) -> CallResult:
        """Only the shapes and dtypes of `expected` are sent. The next call reuses the outputs."""
        exchange, limit = self._exchange, self._process.time_limit
        input_slots, output_slots = exchange.stage(inputs, expected)
        if exchange.copies_through_host:
            message = "device memory could not be shared, so tensors were copied through the host"
            self.notes["host_copies", message] = None
        if is_muted:
            limit.remaining_s = _MUTED_TIMEOUT_FACTOR * self._slowest_s + _MUTED_TIMEOUT_S
        if is_traced:
            self._poison = next(self._poisons)
        self.ran_in_reverse = self._may_reverse and self._call_count % 2 == 1
        self._call_count += 1
        conditions = (is_traced, is_muted, self._poison, self.ran_in_reverse, clock, is_profiled)
        before_s = limit.remaining_s
        limit.remaining_s += self._free_s_per_call
        request = protocol.CallForward(input_slots, output_slots, seed, *conditions)
        reply = self._ask(request, "in forward")
        self._slowest_s = max(self._slowest_s, before_s + self._free_s_per_call - limit.remaining_s)
        limit.remaining_s = min(limit.remaining_s, before_s)
        try:
            report = replies.call_report(reply, clock is not None, is_traced)
        except MalformedReply as error:
            raise _tampering(error) from None
        slots = [leaf for leaf in leaves(input_slots) if isinstance(leaf, Slot)]
        pairs = enumerate(zip(slots, tensors_in(inputs), strict=True))
        changed = [index for index, (slot, tensor) in pairs if not exchange.holds(slot, tensor)]
        least_ms = 1000 * self._process.latest_wall_s - exchange.handling_ms(inputs, expected)
        return CallResult(list(map(exchange.read, output_slots)), changed, report, least_ms)

    def dry_run(self, request: protocol.DryRunForward) -> int:
        """The number of its launches."""
        self._process.time_limit.remaining_s = _DRY_RUN_TIMEOUT_S
        self._limit = f"{_DRY_RUN_TIMEOUT_S} s"
        reply = self._ask(request, "in ModelNew")
        if reply.get("has_finished") is not True and not self.device_state.refusal:
            raise Failure(Cause.MISSING_FEATURE, "it needs real values, and a dry run has none")
        return launches if type(launches := reply.get("launches")) is int else 0

    def hold_poison(self) -> None:
        """Later calls differ from the latest one only in their order."""
        self._poisons = itertools.cycle([self._poison])

    def leave(self) -> Path:
        """Lets the process exit by itself, within its deadline. Returns the folder that it had."""
        with suppress(EOFError, TimeoutError, MalformedReply):
            self._process.ask(("", protocol.Leave()))
        self._process.end()
        return self._process.scratch

    def stop(self) -> None:
        """Ends the process, and only then frees the memory that it shares."""
        try:
            self._process.end()
        finally:
            self._exchange.close()

    def _attach(self, request: protocol.Attach, descriptors: Sequence[int]) -> bool:
        return self._ask(request, "before forward", descriptors).get("attached") is True

    def _ask(self, request: object, when: str, descriptors: Sequence[int] = ()) -> dict[str, Any]:
        token = secrets.token_hex(8)
        try:
            reply = self._process.ask((token, request), descriptors)
            while reply.get("kind") in ("build", "exiting"):
                reply = self._process.ask((token, self._answer_to(reply)))
            if reply.get("kind") == "alarm":
                self._process.end()
                raise replies.alarm_in(reply)
            if reply.get("token") != token:
                raise MalformedReply("a reply that the judge's code did not write")
            self._take_in(reply)
            is_loading = isinstance(request, protocol.Import)
            if failure := replies.failure_in(reply, when, is_loading, self._target):
                raise Failure(failure.cause, self._located(failure.reason), failure.log)
        except (TimeoutError, EOFError) as error:
            self.may_have_hurt_the_card = True
            ending = self._process.end()
            if isinstance(error, TimeoutError):
                reason = f"it was still running {when} after {self._limit}"
                raise Failure(Cause.OUT_OF_TIME, reason) from None
            raise replies.death(ending, self._located(ending.output_tail), when) from None
        except MalformedReply as error:
            self._process.end()
            raise _tampering(error) from None
        return reply

    def _take_in(self, reply: dict[str, Any]) -> None:
        self.notes |= dict.fromkeys(replies.notes_in(reply))
        self.routes |= replies.routes_in(reply)
        self.device_state = replies.device_state_in(reply)
        self.may_have_hurt_the_card |= self.device_state.error_code != 0
        self.lane_steps = field(reply, "lane_steps", int) or 0
        self.faults = [
            replace(f, message=self._located(f.message)) for f in replies.faults_in(reply)
        ]
        for fault in self.faults:
            # The same line's fault recurs on each call, in other threads.
            key = (fault.kind, fault.message.partition(", workgroup")[0])
            if key not in self._reported:
                self._reported.add(key)
                self.notes["sanitizer", fault.message] = None

    def _located(self, text: str) -> str:
        def submitted_line(place: re.Match[str]) -> str:
            build = self._builds.get(place[1])
            found = build and build.origin(place[2], int(place[3]), self.submission.files)
            return found or f"{place[2]}:{place[3]}"

        return _PLACE.sub(submitted_line, text)

    def _answer_to(self, message: dict[str, Any]) -> protocol.Built | None:
        if message["kind"] == "exiting":
            self._take_in(message)
            return None
        self._build_count += 1
        if self._build_count > _MAX_BUILDS:
            raise Failure(Cause.BUILD_FAILED, f"it asked for more than {_MAX_BUILDS} builds")
        try:
            build = self._build(BuildRequest.parse(message), holds_card=self._holds_card)
        except Failure as failure:
            build = failure.detached()
        if isinstance(build, Failure):
            if build.cause in Cause.OUT_OF_TIME | Cause.NOT_RUN_HERE:
                self._process.end()
                raise build.detached()
            # It may have a second source to fall back on, as it could with torch's own builder.
            self.failed_build = build
            return protocol.Built(None, build.log or build.reason)
        self.failed_build = None
        copy = self._process.given / f"extension{self._build_count}.so"
        copy.write_bytes(build.library)
        self._builds[copy.name] = build
        return protocol.Built(copy)


def _tampering(error: MalformedReply) -> Failure:
    reason = f"it tampered with the judge's channel, which carried {error}"
    return Failure(Cause.TAMPERING, reason, finding="forgery")
