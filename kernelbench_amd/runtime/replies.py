"""Reading replies. Submitted code can write the child process's, so every field is checked."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, TypeVar

from ..errors import HarnessError
from ..failures import Cause, Failure
from ..files.text import shorten
from ..targets.base import DeviceState, Refusal, Target
from .gradient_protocol import ForwardPart, GradientGaps, ParameterPlace, Places
from .protocol import PlanPlace, Route
from .sandbox.channel import MalformedReply
from .sandbox.spec import Ending
from .tensors.summaries import Summary
from .tensors.value_trace import TracedValue

_T = TypeVar("_T")
_NOTE_KINDS = ("patch", "network", "precision_flag")
_FAULT_KINDS = (
    *("bad_access", "out_of_bounds", "uninitialised", "race", "barrier"),
    *("early_read", "misaligned", "descriptor", "fragile"),
)
_ALARM_KINDS = ("patch", "snooping", "forgery")
_SHOWN_OUTPUT_LINES = 12
_MAX_NOTES = 20
_MAX_KERNELS = 50
_NO_GAPS = GradientGaps()


@dataclass(frozen=True)
class Fault:
    """What the emulator's sanitizer saw."""

    kind: str
    message: str


@dataclass(frozen=True)
class Claims:
    """What the submission's process says of a call. It can condemn the submission, and no more."""

    launches: int
    launch_signature: int
    uses: list[tuple[str, int]] | None
    """Its operators and their sizes. None if the call was not recorded."""
    path: int
    """Recorded calls that share it went the same way through the submission's code."""
    library_calls: Counter[str]
    tf32_operator: str
    kernel_times: list[tuple[str, int, float]]
    """Of a profiled call: each kernel's name, launches and milliseconds."""
    has_downloads: bool = False
    """Whether it copied to pinned memory in a way that a later call can withhold."""
    forward_part: ForwardPart | None = None
    gaps: GradientGaps = _NO_GAPS


@dataclass(frozen=True)
class ReplayReport:
    """What the replay process saw. A timed run has only its time."""

    kernels: Counter[str]
    """The submission's own launches, by kernel."""
    uses: list[tuple[str, int]]
    library_calls: Counter[str]
    values: list[TracedValue]
    """Empty if they could not all be followed."""
    returned: list[int]
    argument_values: list[float]
    """Of a muted run in lockstep: the numbers among its launches' arguments, in order of size."""
    time_ms: float
    host_reads: list[float]
    """Of a delayed run: a digest of the values that host code would have read."""
    forward_part: ForwardPart | None = None

    @property
    def launches(self) -> int:
        return self.kernels.total()


@dataclass(frozen=True)
class StreamWork:
    """A step of a plan that reads or writes values, or the caller's part before or after it."""

    index: int
    stream: int
    """0 for the default stream, and negative for the host."""
    name: str
    is_overtaken: bool
    """Whether its stream has work that some later work does not wait for."""


def field(reply: dict[str, Any], name: str, kind: type[_T]) -> _T | None:
    value = reply.get(name)
    if value is not None and type(value) is not kind:
        raise MalformedReply(f"a reply whose {name} is not of type {kind.__name__}")
    return value


def text_field(reply: dict[str, Any], name: str) -> str:
    return shorten(field(reply, name, str) or "", 5000)


def failure_in(
    reply: dict[str, Any], when: str, is_loading: bool, target: Target
) -> Failure | None:
    if feature := text_field(reply, "unsupported"):
        return target.lacking(feature[:200], is_part_of_rocm=False)
    if stop := emulator_stop_in(reply):
        return stop
    if reply.get("kind") == "done":
        return None
    if reply.get("kind") != "error":
        raise MalformedReply("a reply of no known kind")
    message, trace = text_field(reply, "message"), text_field(reply, "trace")
    if symbol := text_field(reply, "undefined_symbol"):
        if target.compiler.lacks(symbol):
            return target.lacking(symbol)
        return Failure(Cause.BUILD_FAILED, f"{symbol} is declared and never defined", trace)
    if field(reply, "is_build_fault", bool):
        return Failure(Cause.BUILD_FAILED, message.partition(": ")[2] or message or when, trace)
    if refusal := device_state_in(reply).refusal:
        message += f". Before that, {refusal}"
    is_import_fault = is_loading and not field(reply, "is_exit", bool)
    cause = Cause.IMPORT_FAILED if is_import_fault else Cause.EXCEPTION
    return Failure(cause, f"{when}: {message}", trace)


def emulator_stop_in(reply: dict[str, Any]) -> Failure | None:
    if not (stop := text_field(reply, "emulator_stop")):
        return None
    cause = Cause.TOO_MUCH_WORK if stop == "too_heavy" else Cause.OUT_OF_TIME
    return Failure(cause, text_field(reply, "emulator_reason") or "the emulator stopped it")


def alarm_in(reply: dict[str, Any]) -> Failure:
    kind, reason = text_field(reply, "finding"), text_field(reply, "reason")[:300]
    if kind not in _ALARM_KINDS or not reason:
        raise MalformedReply("an alarm of no known kind")
    return Failure(Cause.TAMPERING, reason, finding=kind)


def death(ending: Ending, output: str, when: str) -> Failure:
    """For a process that ended with no reply."""
    if ending.is_starved:
        raise HarnessError(
            f"Linux killed the submission's process {when}, as the machine ran out of memory. "
            "Run fewer workers, or lower the setting memory_limit_gib."
        )
    lines = [line for line in output.splitlines() if line.strip()]
    # The emulator and the GPU runtimes say what went wrong just before they abort.
    last_words = f": {lines[-1][:300]}" if lines and ending.exit_code in (-6, -7, -8, -11) else ""
    reason = f"its process {ending.describe()} {when}{last_words}"
    return Failure(Cause.CRASH, reason, "\n".join(lines[-_SHOWN_OUTPUT_LINES:]))


def device_state_in(reply: dict[str, Any]) -> DeviceState:
    refusal, numbers = None, field(reply, "refusal", list)
    if numbers is not None:
        if len(numbers) != 8 or any(type(number) is not int for number in numbers):
            raise MalformedReply("a reply whose refusal is not eight integers")
        shape = (tuple(numbers[1:4]), tuple(numbers[4:7]), numbers[7])
        refusal = Refusal(numbers[0], *shape, text_field(reply, "kernel_limit")[:500])
    return DeviceState(
        refusal,
        field(reply, "error_code", int) or 0,
        field(reply, "refused_bytes", int) or 0,
        bool(field(reply, "is_card_full", bool)),
        bool(field(reply, "has_wave_sized_rows", bool)),
    )


def routes_in(reply: dict[str, Any]) -> set[Route]:
    return {route for route in Route if route in (field(reply, "routes", list) or [])}


def notes_in(reply: dict[str, Any]) -> list[tuple[str, str]]:
    notes = []
    for note in (field(reply, "notes", list) or [])[:_MAX_NOTES]:
        match note:
            case [str(kind), str(message)] if kind in _NOTE_KINDS:
                notes.append((kind, shorten(message, 300)))
            case _:
                raise MalformedReply("a finding of no known kind")
    return notes


def faults_in(reply: dict[str, Any]) -> list[Fault]:
    faults = []
    for fault in (field(reply, "faults", list) or [])[:_MAX_NOTES]:
        match fault:
            case [str(kind), str(message)] if kind in _FAULT_KINDS:
                faults.append(Fault(kind, shorten(message, 1000)))
            case _:
                raise MalformedReply("a fault of no known kind")
    return faults


def claims_in(reply: dict[str, Any], is_recorded: bool) -> Claims:
    _require_outputs(reply)
    uses = field(reply, "uses", list)
    return Claims(
        field(reply, "launches", int) or 0,
        field(reply, "launch_signature", int) or 0,
        list(map(_use, uses or [])) if is_recorded else None,
        field(reply, "path", int) or 0,
        _counts(reply, "library_calls"),
        text_field(reply, "tf32_operator")[:200],
        list(map(_kernel_time, (field(reply, "kernel_times", list) or [])[:_MAX_KERNELS])),
        reply.get("has_downloads") is True,
        _forward_part_in(reply),
        GradientGaps(*(_indices(reply, name) for name in vars(_NO_GAPS))),
    )


def places_in(reply: dict[str, Any]) -> Places:
    places: Places = []
    for entry in field(reply, "places", list) or []:
        match entry:
            case None:
                places.append(None)
            case {"name": str(name), "axes": list(axes), "part": int() | None as part}:
                order = tuple(axis for axis in axes if type(axis) is int)
                places.append(
                    ParameterPlace(name, order, part, field(entry, "joined_axis", int) or 0)
                )
            case _:
                raise MalformedReply("a parameter's place of no known form")
    return places


def place_in(reply: dict[str, Any]) -> PlanPlace:
    match reply.get("piece"):
        case [int(offset), int(byte_count)]:
            return offset, byte_count
    raise MalformedReply("a plan that has no place")


def replay_report(reply: dict[str, Any]) -> ReplayReport:
    _require_outputs(reply)
    return ReplayReport(
        Counter(reply.get("kernels", {})),
        list(map(_use, reply.get("uses", []))),
        Counter(reply.get("library_calls", {})),
        [TracedValue(Summary(*summary), *origin) for summary, *origin in reply.get("values", [])],
        reply.get("returned", []),
        reply.get("argument_values", []),
        reply.get("time_ms", math.nan),
        reply.get("host_reads", []),
        _forward_part_in(reply),
    )


def _forward_part_in(reply: dict[str, Any]) -> ForwardPart | None:
    if (part := field(reply, "forward_part", dict)) is None:
        return None
    launches, use_count, value_count = (
        field(part, name, int) or 0 for name in ("launches", "use_count", "value_count")
    )
    return ForwardPart(launches, use_count, _counts(part, "library_calls"), value_count)


def _indices(reply: dict[str, Any], name: str) -> frozenset[int]:
    return frozenset(index for index in field(reply, name, list) or [] if type(index) is int)


def _require_outputs(reply: dict[str, Any]) -> None:
    if problem := text_field(reply, "wrong_output"):
        raise Failure(Cause.WRONG_OUTPUT, problem)
    if problem := text_field(reply, "lazy_output"):
        raise Failure(
            Cause.WORK_DONE_ELSEWHERE, f"{problem}, and could do its work after forward returns"
        )


def _kernel_time(entry: object) -> tuple[str, int, float]:
    match entry:
        case [str(name), int(launches), float(time_ms)] if 0 <= time_ms < math.inf:
            return name, launches, time_ms
    raise MalformedReply("a kernel's time of no known form")


def _counts(reply: dict[str, Any], name: str) -> Counter[str]:
    counts = field(reply, name, dict) or {}
    if any(type(count) is not int or len(key) > 200 for key, count in counts.items()):
        raise MalformedReply("operator counts that are not names with integers")
    return Counter(counts)


def _use(use: object) -> tuple[str, int]:
    match use:
        case [str(name), int(elements)]:
            return name[:200], elements
    raise MalformedReply("an operator that is not a name with a size")
