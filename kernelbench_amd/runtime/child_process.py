"""The judge's handle on a running submission. Each method raises a `Verdict` on its faults."""

import itertools
import os
import re
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from ..build.builder import Build, Builder, lacking
from ..build.request import BuildRequest
from ..build.supply import Supply
from ..build.toolchain.resource_report import KernelResources
from ..errors import HarnessError, is_device_error
from ..results import Status, Verdict
from ..settings import Settings
from ..submissions.submission import Submission
from ..targets.base import Refusal, Target
from .defences import Defence
from .exchange import Exchange
from .protocol import (
    ALARM_EXIT_CODE,
    Attach,
    Built,
    CallForward,
    Construct,
    DryRunForward,
    Import,
    Leave,
    OpenCard,
    Prepare,
    Slot,
)
from .replies import (
    CallReport,
    Fault,
    call_report,
    faults_in,
    field,
    notes_in,
    refusal_in,
    text_field,
)
from .sandbox.channel import MalformedReply
from .sandbox.client import ConfinedProcess
from .stopwatch import Clock
from .tensors.nested import leaves, tensors_in

# Build time is outside the deadline, so this bounds it instead.
_MAX_BUILDS = 32
_START_TIMEOUT_S = 300
_SHOWN_OUTPUT_LINES = 12
# NaN in every floating-point type, then a large number of each sign, as fmax and fmin skip NaN.
_POISON_BYTES = (0xFF, 0x7B, 0xFB)
_DRY_RUN_PATIENCE_S = 10
# How the emulator names a line: the library, the compiled file and the line's number.
_PLACE = re.compile(r"\{([\w.]+)\|([^{}\n]*):(\d{1,9})\}")
_ALARMS = ("patch", "snooping", "forgery")
# With its launches skipped, a submission may wait for ever for what a kernel would have written.
_MUTED_PATIENCE_FACTOR, _MUTED_PATIENCE_S = 10, 5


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
        job: ConfinedProcess,
        submission: Submission,
        builder: Builder,
        supply: Supply,
        target: Target,
        settings: Settings,
        defences: frozenset[Defence],
        task_operations: int,
    ) -> None:
        self._task_operations = task_operations
        self._meter = open(os.memfd_create("meter"), "r+b")  # noqa: SIM115
        self._meter.truncate(8)
        self.submission = submission
        self.exchange = Exchange(target.torch_device, self._attach)
        self.kernels: list[KernelResources] = []
        self.build_s = 0.0
        self.libraries_built = 0
        self.failed_build: Verdict | None = None
        """Set while the latest build is a failed one, whose exception the submission may catch."""
        self.refusal: Refusal | None = None
        self.faults: list[Fault] = []
        """What the sanitizer saw during the latest request."""
        self.ran_in_reverse = False
        self.lane_steps = 0
        """What the latest request cost the emulator."""
        self.notes: dict[tuple[str, str], None] = {}
        """Findings that are no offence, in the order in which they came."""
        self.confinement_gaps = job.confinement_gaps
        self.may_have_hurt_the_card = False
        self._job = job
        self._supply = supply
        self._holds_card = False
        self._defences = defences
        self._builder = builder
        self._target = target
        self._settings = settings
        self._build_count = 0
        self._poisons = itertools.cycle(
            _POISON_BYTES if Defence.POISONED_MEMORY in defences else [0]
        )
        self._poison = 0
        self._may_reverse = not target.is_gpu and Defence.SANITIZER in defences
        self._call_count = 0
        self._builds: dict[str, Build] = {}
        self._reported: set[tuple[str, str]] = set()
        self._slowest_s = 0.0

    def load(
        self, constants: dict[str, object], imports: list[str], patience_s: float = _START_TIMEOUT_S
    ) -> None:
        """`patience_s` is for the process to start, before any submitted code runs."""
        target = self._target
        prepare = Prepare(
            self.submission,
            target.torch_device,
            target.arch,
            target.compiler.support,
            self._settings.tf32,
            self._defences,
            self._settings.timeout_s,
            self._task_operations,
        )
        limit, meter = self._job.time_limit, self._meter.fileno()
        limit.remaining_s = patience_s
        limit.uncounted_s = lambda: int.from_bytes(os.pread(meter, 8, 0), "little") / 1e9
        try:
            self._job.ask(prepare, [meter])
            limit.remaining_s = self._settings.timeout_s
        except (EOFError, TimeoutError) as error:
            said = self._job.end().output_tail.strip().rpartition("\n")[2]
            said = f"no answer in {patience_s:g} s" if isinstance(error, TimeoutError) else said
            raise HarnessError(
                f"a confined process cannot use the {target.name} target ({said}). "
                "Run `kernelbench-amd doctor`."
            ) from error
        self._ask(Import(constants, imports), "while it was imported")

    def open_card(self) -> None:
        self._ask(OpenCard(), "before ModelNew()")

    def construct(self, request: Construct) -> None:
        """On a GPU, the caller holds the lease from here on."""
        self._holds_card = self._target.is_gpu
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
        """Only the shapes and dtypes of `expected` are sent. The next call reuses the answer."""
        input_slots, output_slots = self.exchange.stage(inputs, expected)
        if is_muted:
            self._job.time_limit.remaining_s = (
                _MUTED_PATIENCE_FACTOR * self._slowest_s + _MUTED_PATIENCE_S
            )
        remaining_s = self._job.time_limit.remaining_s
        if is_traced:
            self._poison = next(self._poisons)
        self.ran_in_reverse = self._may_reverse and self._call_count % 2 == 1
        self._call_count += 1
        conditions = (is_traced, is_muted, self._poison, self.ran_in_reverse, clock, is_profiled)
        request = CallForward(input_slots, output_slots, seed, *conditions)
        reply = self._ask(request, "in forward")
        taken_s = remaining_s - self._job.time_limit.remaining_s
        self._slowest_s = max(self._slowest_s, taken_s)
        try:
            report = call_report(reply, clock is not None, is_traced)
        except MalformedReply as error:
            raise _tampering(error) from None
        slots = [leaf for leaf in leaves(input_slots) if isinstance(leaf, Slot)]
        pairs = enumerate(zip(slots, tensors_in(inputs), strict=True))
        changed = [
            index for index, (slot, tensor) in pairs if not self.exchange.holds(slot, tensor)
        ]
        outputs = [self.exchange.read(slot) for slot in output_slots]
        least_ms = 1000 * self._job.latest_wall_s - self.exchange.handling_ms(inputs, expected)
        return CallResult(outputs, changed, report, least_ms)

    def dry_run(self, request: DryRunForward) -> int | None:
        """Its launches, if it ran to the end."""
        self._job.time_limit.remaining_s = _DRY_RUN_PATIENCE_S
        reply = self._ask(request, "in ModelNew")
        return field(reply, "launches", int) if field(reply, "has_finished", bool) else None

    def hold_poison(self) -> None:
        """Later calls differ from the latest one only in their order."""
        self._poisons = itertools.cycle([self._poison])

    @property
    def is_running(self) -> bool:
        return not self._job.has_ended

    def leave(self) -> Path:
        """Lets the process exit by itself, within its deadline. Returns the folder that it had."""
        with suppress(EOFError, TimeoutError, MalformedReply):
            self._round_trip(("", Leave()), ())
        self._job.end()
        return self._job.scratch

    def stop(self) -> None:
        """Ends the process, and only then frees the memory that it shares."""
        try:
            self._job.end()
        finally:
            self.exchange.close()

    def _attach(self, request: Attach, descriptors: Sequence[int]) -> bool:
        return self._ask(request, "before forward", descriptors).get("attached") is True

    def _ask(self, request: object, when: str, descriptors: Sequence[int] = ()) -> dict[str, Any]:
        token = secrets.token_hex(8)
        try:
            reply = self._round_trip((token, request), descriptors)
            while reply.get("kind") == "build":
                reply = self._round_trip((token, self._serve_build(reply)), ())
            if reply.get("token") != token:
                raise MalformedReply("a reply that the judge's worker did not write")
            self.notes |= dict.fromkeys(notes_in(reply))
            self.refusal = refusal_in(reply)
            self._note_faults(faults_in(reply))
            self.lane_steps = field(reply, "lane_steps", int) or 0
            if feature := text_field(reply, "unsupported"):
                raise lacking(self._target, feature[:200])
            if stop := text_field(reply, "emulator_stop"):
                status = Status.UNSUPPORTED if stop == "too_heavy" else Status.TIMEOUT
                raise Verdict(status, self._located(text_field(reply, "emulator_reason")))
            if reply.get("kind") == "error":
                raise self._error_verdict(reply, when, is_loading=isinstance(request, Import))
            if reply.get("kind") != "done":
                raise MalformedReply("a reply of no known kind")
        except TimeoutError:
            self.may_have_hurt_the_card = True
            self._job.end()
            reason = (
                f"it was still running {when} after {self._settings.timeout_s:g} s (--kb-timeout)"
            )
            raise Verdict(Status.TIMEOUT, reason) from None
        except EOFError:
            self.may_have_hurt_the_card = True
            raise self._death_verdict(when) from None
        except MalformedReply as error:
            self._job.end()
            raise _tampering(error) from None
        return reply

    def _note_faults(self, faults: list[Fault]) -> None:
        self.faults = [replace(fault, message=self._located(fault.message)) for fault in faults]
        for fault in self.faults:
            # The same line's fault recurs on each call, in other threads.
            if (
                key := (fault.kind, fault.message.partition(", workgroup")[0])
            ) not in self._reported:
                self._reported.add(key)
                self.notes["sanitizer", fault.message] = None

    def _located(self, text: str) -> str:
        def submitted_line(place: re.Match[str]) -> str:
            build = self._builds.get(place[1])
            found = build and build.origin(place[2], int(place[3]), self.submission.files)
            return found or f"{place[2]}:{place[3]}"

        return _PLACE.sub(submitted_line, text)

    def _round_trip(self, request: object, descriptors: Sequence[int]) -> dict[str, Any]:
        return self._job.ask(request, descriptors)

    def _serve_build(self, message: dict[str, Any]) -> Built:
        self._build_count += 1
        if self._build_count > _MAX_BUILDS:
            raise Verdict(Status.COMPILE_ERROR, f"it asked for more than {_MAX_BUILDS} builds")
        started, files = time.monotonic(), self.submission.files
        try:
            request = BuildRequest.parse(message)
            build = self._supply.get(request, files, self._builder, self._holds_card)
        except Verdict as verdict:
            build = verdict
        self.build_s += time.monotonic() - started
        if isinstance(build, Verdict):
            if build.status == Status.TIMEOUT:
                raise build
            # It may have a second source to fall back on, as it could with torch's own builder.
            self.failed_build = build
            return Built(None, build.log or build.reason)
        self.failed_build = None
        self.libraries_built += 1
        self.kernels += build.kernels
        copy = self._job.given / f"extension{self._build_count}.so"
        copy.write_bytes(build.library)
        self._builds[copy.name] = build
        return Built(copy)

    def _error_verdict(self, reply: dict[str, Any], when: str, is_loading: bool) -> Verdict:
        message, trace = text_field(reply, "message"), text_field(reply, "trace")
        self.may_have_hurt_the_card |= is_device_error(message)
        if symbol := text_field(reply, "undefined_symbol"):
            if self._target.compiler.lacks(symbol):
                return lacking(self._target, symbol)
            return Verdict(Status.COMPILE_ERROR, f"{symbol} is declared and never defined", trace)
        if field(reply, "is_build_fault", bool):
            return Verdict(Status.COMPILE_ERROR, message.partition(": ")[2] or message, trace)
        if self.refusal:
            message += f" ({self.refusal.describe()})"
        is_python_fault = is_loading and not field(reply, "is_exit", bool)
        status = Status.COMPILE_ERROR if is_python_fault else Status.RUNTIME_ERROR
        return Verdict(status, f"{when}: {message}", trace)

    def _death_verdict(self, when: str) -> Verdict:
        ending = self._job.end()
        lines = [line for line in self._located(ending.output_tail).splitlines() if line.strip()]
        kind, _, what = lines[-1].partition(": ") if lines else ("", "", "")
        if ending.exit_code == ALARM_EXIT_CODE:
            is_named = kind in _ALARMS  # It may have closed its standard error.
            reason = what[:300] if is_named else "it tampered with its process"
            return Verdict(Status.SHORTCUT, reason, finding=kind if is_named else "patch")
        log = "\n".join(lines[-_SHOWN_OUTPUT_LINES:])
        # The emulator and the GPU runtimes say what went wrong just before they abort.
        last_words = (
            f": {lines[-1][:300]}" if lines and ending.exit_code in (-6, -7, -8, -11) else ""
        )
        return Verdict(
            Status.RUNTIME_ERROR, f"its process {ending.describe()} {when}{last_words}", log
        )


def _tampering(error: MalformedReply) -> Verdict:
    reason = f"it tampered with the judge's channel, which carried {error}"
    return Verdict(Status.SHORTCUT, reason, finding="forgery")
