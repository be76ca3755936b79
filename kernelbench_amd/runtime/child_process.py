"""The judge's handle on a running submission. Each method raises a `Failure` on its faults."""

import re
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeVar

import torch

from ..build.builder import Build
from ..build.request import BuildRequest
from ..build.toolchain.device_code import STAGGERED_SUFFIX, module_name
from ..build.toolchain.resource_report import KernelResources
from ..errors import HarnessError
from ..failures import Cause, Failure
from ..settings import Settings
from ..submissions.submission import Submission
from ..targets.base import DeviceState, Target, WaveUse
from . import protocol, replies
from .callee import START_TIMEOUT_S, Callee, CallResult
from .defences import Defence
from .gradient_protocol import PlaceParameters, Places
from .protocol import CallForward, PlanPlace, Route, Told
from .regions import HostRegion
from .replies import Claims, field
from .sampling_protocol import BlankPlan, RecordBlank
from .sandbox.channel import MalformedReply
from .sandbox.confined_process import ConfinedProcess
from .transcript import Transcript

_T = TypeVar("_T")
_Handlers = Mapping[str, Callable[[dict[str, Any]], object]]
"""By their kinds, the messages that a call may send before its reply, and what answers each."""
# Build time is outside the deadline, so this bounds it instead.
_MAX_BUILDS = 32
_ANY_TIME = ("build", "exiting")
_BLANK_TIMEOUT_S = 30
_HOST_ACCESS_EXIT_CODE = 117  # From fault_hooks.cpp.
# How the emulator names a line: the library, the compiled file and the line's number.
_PLACE = re.compile(r"\{(\w+\.so)[.\d]*\|([^{}\n]*):(\d{1,9})\}")
# Where its launches do not run, a submission may wait for ever for what they would have written.
_BLIND_TIMEOUT_FACTOR, _BLIND_TIMEOUT_S = 10, 10
# With no card, the operators that stay in PyTorch run on one core, and at least this fast.
_SLOWEST_FLOPS_PER_S, _SLOWEST_ELEMENTS_PER_S = 2e9, 2e7


class ChildProcess(Callee):
    def __init__(
        self,
        process: ConfinedProcess,
        plan_file: HostRegion,
        submission: Submission,
        build: Callable[..., Build | Failure],
        target: Target,
        settings: Settings,
        defences: frozenset[Defence],
        task_flops: int,
        task_elements: int,
    ) -> None:
        setup = protocol.Prepare(
            target.torch_device,
            target.arch,
            target.compiler.support,
            settings.tf32,
            defences,
            settings.timeout_s,
            task_flops + task_elements,
            # This worker's share of the machine.
            torch.get_num_threads(),
        )
        operators_s = task_flops / _SLOWEST_FLOPS_PER_S + task_elements / _SLOWEST_ELEMENTS_PER_S
        super().__init__(setup, 0 if target.is_gpu else operators_s)
        self.submission = submission
        self.plan_file = plan_file
        self.is_loaded = False
        self.failed_build: Failure | None = None
        """Set while the latest build is a failed one, whose exception the submission may catch."""
        self.routes: set[Route] = set()
        self.notes: dict[tuple[str, str], None] = {}
        """Findings that are no offence, in the order in which they came."""
        self.transcript = Transcript()
        self.confinement_gaps = process.confinement_gaps
        self.slowest_call_s = 0.0
        self.has_broken_a_limit = False
        self.parameter_places: Places = []
        # These describe the latest request.
        self.device_state = DeviceState()
        self.lane_steps = 0

        self._process = process
        self._build = build
        self._target = target
        self._settings = settings
        self._limit = f"{settings.timeout_s:g} s (--kb-timeout)"
        self._holds_card = False
        self._build_count = 0
        self._builds: dict[str, Build] = {}
        self._reported: set[tuple[str, str]] = set()
        self._expected: _Handlers = {}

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
    def private_variables(self) -> list[str]:
        return [name for build in self._builds.values() for name in build.private_variables]

    @property
    def built_sources(self) -> str:
        return "\n".join(text for b in self._builds.values() for text in b.compiled.values())

    @property
    def device_code(self) -> dict[str, bytes]:
        """As the judge built it, by the names that plans use."""
        return {
            module_name(library, index): code
            for library, build in self._builds.items()
            for index, (code, _) in enumerate(build.device_code)
        }

    @property
    def staggered_code(self) -> dict[str, bytes]:
        return {
            module_name(library, index) + STAGGERED_SUFFIX: code
            for library, build in self._builds.items()
            for index, code in build.staggered_code.items()
        }

    @property
    def listings(self) -> dict[str, str]:
        """By the names that plans use."""
        return {
            module_name(library, index): listing
            for library, build in self._builds.items()
            for index, listing in enumerate(build.listings)
        }

    @property
    def is_running(self) -> bool:
        return not self._process.has_ended

    def load(
        self, constants: dict[str, object], imports: list[str], patience_s: float = START_TIMEOUT_S
    ) -> None:
        """`patience_s` is for the process to start, before any submitted code runs."""
        limit = self._process.time_limit
        limit.remaining_s = patience_s
        try:
            descriptors = [limit.meter.fileno(), self.plan_file.descriptor]
            self._process.ask((self.setup, self.submission), descriptors)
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

    def open_card(self, families: frozenset[str]) -> None:
        self._ask(protocol.OpenCard(families), "before ModelNew()")

    def construct(self, request: protocol.Construct) -> None:
        """On a GPU, the caller holds the card's lock from here on."""
        self._holds_card = self._target.is_gpu
        self._process.time_limit.remaining_s += self.free_s_per_call
        self.parameter_places = self._read(replies.places_in, self._ask(request, "in ModelNew()"))
        wanted = request.differentiate.parameters if request.differentiate else []
        if len(self.parameter_places) not in (0, len(wanted)):
            raise _tampering(MalformedReply("places for other parameters than the reference's"))

    def place_parameters(self, places: Places, shifted: int | None = None) -> None:
        self.parameter_places = places
        self._ask(PlaceParameters(places, shifted), "before forward")

    def call(
        self,
        inputs: list[Any],
        expected: list[torch.Tensor],
        seed: int,
        way: Literal["recorded", "withheld", "plain", "profiled"] = "recorded",
        is_muted: bool = False,
        spares_forward: bool = False,
    ) -> CallResult[Claims]:
        call = self._stage(inputs, expected, seed, is_muted)
        reply = self._forward(CallForward(call, way, spares_forward=spares_forward))
        return self._answer(
            call, inputs, reply, self._read(replies.claims_in, reply, way == "recorded")
        )

    def call_timed(
        self, inputs: list[Any], expected: list[torch.Tensor], seed: int
    ) -> CallResult[float]:
        """The clock runs from before the process can see an input until it can change no output.

        The process says when it is ready and when it has finished, so that little else is timed.
        """
        call, moments_s = self._lay_out(inputs, expected, seed), []
        outputs: list[torch.Tensor] = []

        def give_inputs(_message: dict[str, Any]) -> None:
            self._expected = {"finished": take_outputs}
            torch.cuda.synchronize()
            moments_s.append(time.perf_counter())
            self._exchange.write(call.inputs, inputs)

        def take_outputs(_message: dict[str, Any]) -> None:
            self._expected = {}
            outputs.extend(self._exchange.read(slot).clone() for slot in call.outputs)
            torch.cuda.synchronize()
            moments_s.append(time.perf_counter())

        reply = self._forward(CallForward(call, "timed"), {"waiting": give_inputs})
        self._read(replies.claims_in, reply, False)
        if not outputs:
            raise _tampering(MalformedReply("a reply to a call that had not been made"))
        time_ms = 1000 * (moments_s[1] - moments_s[0])
        return replace(self._answer(call, inputs, reply, time_ms), outputs=outputs)

    def call_in_lockstep(
        self,
        blanks: list[Any],
        expected: list[torch.Tensor],
        seed: int,
        hidden: frozenset[int],
        run_piece: Callable[[PlanPlace], Told],
    ) -> PlanPlace:
        """Gives the last piece of its plan. `run_piece` gets each of the others, as it comes."""
        request = CallForward(self._stage(blanks, expected, seed), "lockstep", hidden)
        reply = self._forward(request, {"piece": lambda said: run_piece(replies.place_in(said))})
        return self._read(replies.place_in, reply)

    def export_plan(self) -> PlanPlace:
        """That of the latest call, which was recorded."""
        return self._read(replies.place_in, self._ask(protocol.ExportPlan(), "after forward"))

    def record_blank(self, request: RecordBlank) -> BlankPlan:
        self._process.time_limit.remaining_s = _BLANK_TIMEOUT_S
        self._limit = f"{_BLANK_TIMEOUT_S} s"
        return self._read(_blank_plan_in, self._ask(request, "in ModelNew"))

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

    def located(self, text: str) -> str:
        def submitted_line(place: re.Match[str]) -> str:
            build = self._builds.get(place[1])
            found = build and build.origin(place[2], int(place[3]), self.submission.files)
            return found or f"{place[2]}:{place[3]}"

        return _PLACE.sub(submitted_line, text)

    def _forward(self, request: CallForward, expected: _Handlers | None = None) -> dict[str, Any]:
        limit = self._process.time_limit
        if why := self._exchange.why_not_shared:
            message = f"tensors were copied through the host, as the card's were not shared: {why}"
            self.notes["host_copies", message] = None
        if request.call.is_muted or request.way == "lockstep":
            limit.remaining_s = _BLIND_TIMEOUT_FACTOR * self.slowest_call_s + _BLIND_TIMEOUT_S
        before_s = limit.remaining_s
        limit.remaining_s += self.free_s_per_call
        self._expected = expected or {}
        try:
            reply = self._ask(request, "in forward")
        finally:
            self._expected = {}
        spent_s = before_s + self.free_s_per_call - limit.remaining_s
        self.slowest_call_s = max(self.slowest_call_s, spent_s)
        limit.remaining_s = min(limit.remaining_s, before_s)
        return reply

    def _read(self, read: Callable[..., _T], *arguments: object) -> _T:
        try:
            return read(*arguments)
        except MalformedReply as error:
            raise _tampering(error) from None

    def _ask(self, request: object, when: str, descriptors: Sequence[int] = ()) -> dict[str, Any]:
        has_failed = True
        try:
            reply, has_failed = self._reply_to(request, when, descriptors), False
        finally:
            printed = self.located(self._process.supervision.take_printed())
            self.transcript.add(when, printed, isinstance(request, CallForward))
            if has_failed:
                self.transcript.note_latest("in the call that failed")
        return reply

    def _reply_to(self, request: object, when: str, descriptors: Sequence[int]) -> dict[str, Any]:
        token = secrets.token_hex(8)
        try:
            self._process.tell((token, request), descriptors)
            while (reply := self._process.listen()).get("kind") in (*_ANY_TIME, *self._expected):
                self._process.tell((token, self._answer_to(reply)))
            self._process.time_limit.stop_waiting()
            if reply.get("kind") == "alarm":
                self._process.end()
                raise replies.alarm_in(reply)
            if reply.get("token") != token:
                raise MalformedReply("a reply that the judge's code did not write")
            self._take_in(reply)
            is_loading = isinstance(request, protocol.Import)
            if failure := replies.failure_in(reply, when, is_loading, self._target):
                raise Failure(failure.cause, self.located(failure.reason), failure.log)
        except (TimeoutError, EOFError) as error:
            self.may_have_hurt_the_card = True
            ending = self._process.end()
            self.has_broken_a_limit = bool(ending.broken_limit)
            if ending.exit_code == _HOST_ACCESS_EXIT_CODE:
                self.device_state = DeviceState(has_host_access=True)
            if isinstance(error, TimeoutError):
                reason = f"it was still running {when} after {self._limit}"
                raise Failure(Cause.OUT_OF_TIME, reason) from None
            raise replies.death(ending, self.located(ending.output_tail), when) from None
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
            replace(f, message=self.located(f.message)) for f in replies.faults_in(reply)
        ]
        for fault in self.faults:
            # The same line's fault recurs on each call, in other threads.
            key = (fault.kind, fault.message.partition(", workgroup")[0])
            if key not in self._reported:
                self._reported.add(key)
                self.notes["sanitizer", fault.message] = None

    def _answer_to(self, message: dict[str, Any]) -> object:
        if message["kind"] in self._expected:
            try:
                return self._expected[message["kind"]](message)
            except Failure:
                self._process.end()
                raise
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
        argument_sizes = [sizes for _, sizes in build.device_code]
        return protocol.Built(copy, "", argument_sizes, build.exported_variables, build.kernels)


def _blank_plan_in(reply: dict[str, Any]) -> BlankPlan:
    claims = replies.claims_in(reply, is_recorded=True)
    return BlankPlan(
        replies.place_in(reply),
        field(reply, "first_step", int) or 0,
        field(reply, "sure_steps", int),
        bool(field(reply, "has_returned", bool)),
        bool(field(reply, "is_second_call", bool)),
        bool(field(reply, "is_cached", bool)),
        field(reply, "recorded_launches", int) or 0,
        claims.uses or [],
        frozenset(map(str, field(reply, "steps", list) or [])),
        claims.tf32_operator,
        field(reply, "peak_bytes", int) or 0,
        claims.forward_part,
    )


def _tampering(error: MalformedReply) -> Failure:
    reason = f"it tampered with the judge's channel, which carried {error}"
    return Failure(Cause.TAMPERING, reason, finding="forgery")
