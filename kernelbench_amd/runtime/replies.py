"""Reading the candidate's replies. Submitted code can write them, so every field is checked."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, TypeVar

from ..files.text import shorten
from ..results import Status, Verdict
from ..targets.base import Refusal
from .sandbox.channel import MalformedReply
from .tensors.summaries import Summary
from .tensors.value_trace import MAX_VALUES, TracedValue

_T = TypeVar("_T")
_NOTE_KINDS = ("patch", "network", "precision_flag")
_FAULT_KINDS = ("bad_access", "out_of_bounds", "uninitialised", "race", "barrier", "idle")
_MAX_NOTES = 20
_MAX_KERNELS = 50


@dataclass(frozen=True)
class Fault:
    """What the emulator's sanitizer saw."""

    kind: str
    message: str


@dataclass(frozen=True)
class CallTrace:
    uses: list[tuple[str, int]]
    values: list[TracedValue]
    """Empty if they could not all be followed."""
    returned: list[int]
    is_written_by_kernel: bool
    tf32_operator: str


@dataclass(frozen=True)
class CallReport:
    launches: int
    skipped_launches: int
    launch_signature: int
    time_ms: float | None
    operators: Counter[str]
    library_calls: Counter[str]
    trace: CallTrace | None
    left_the_stream: bool
    kernel_times: list[tuple[str, int, float]]
    """Of a profiled call: each kernel's name, launches and milliseconds."""


def field(reply: dict[str, Any], name: str, kind: type[_T]) -> _T | None:
    value = reply.get(name)
    if value is not None and type(value) is not kind:
        raise MalformedReply(f"a reply whose {name} is not of type {kind.__name__}")
    return value


def text_field(reply: dict[str, Any], name: str) -> str:
    return shorten(field(reply, name, str) or "", 5000)


def refusal_in(reply: dict[str, Any]) -> Refusal | None:
    numbers = field(reply, "refusal", list)
    if numbers is None:
        return None
    if len(numbers) != 8 or any(type(number) is not int for number in numbers):
        raise MalformedReply("a reply whose refusal is not eight integers")
    return Refusal(numbers[0], tuple(numbers[1:4]), tuple(numbers[4:7]), numbers[7])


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


def call_report(reply: dict[str, Any], is_timed: bool, is_traced: bool) -> CallReport:
    if problem := text_field(reply, "wrong_output"):
        raise Verdict(Status.INCORRECT, problem)
    if problem := text_field(reply, "lazy_output"):
        raise Verdict(Status.SHORTCUT, f"{problem}, and could do its work after the clock stops")
    time_ms = field(reply, "time_ms", float) if is_timed else None
    if is_timed and (time_ms is None or not 0 <= time_ms < math.inf):
        raise MalformedReply("a time that is not a number")
    return CallReport(
        field(reply, "launches", int) or 0,
        field(reply, "skipped_launches", int) or 0,
        field(reply, "launch_signature", int) or 0,
        # Two events with nothing between them can read alike.
        time_ms if time_ms is None else max(time_ms, 1e-5),
        _counts(reply, "operators"),
        _counts(reply, "library_calls"),
        _trace(field(reply, "trace", dict) or {}) if is_traced else None,
        bool(field(reply, "left_the_stream", bool)),
        list(map(_kernel_time, (field(reply, "kernel_times", list) or [])[:_MAX_KERNELS])),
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


def _trace(reply: dict[str, Any]) -> CallTrace:
    uses, values, returned = (field(reply, name, list) for name in ("uses", "values", "returned"))
    if uses is None or values is None or returned is None or len(values) > 2 * MAX_VALUES:
        raise MalformedReply("a reply with no sound trace of the call")
    return CallTrace(
        list(map(_use, uses)),
        [_value(value, index) for index, value in enumerate(values)],
        _indices(returned, len(values)),
        bool(field(reply, "is_written_by_kernel", bool)),
        text_field(reply, "tf32_operator")[:200],
    )


def _use(use: object) -> tuple[str, int]:
    match use:
        case [str(name), int(elements)]:
            return name[:200], elements
    raise MalformedReply("an operator that is not a name with a size")


def _value(value: object, index: int) -> TracedValue:
    match value:
        case [[int(n), float(a), float(b), float(c), float(d)], sources, None | str() as operator]:
            known_sources = None if sources is None else _indices(sources, index)
            return TracedValue(Summary(n, a, b, c, d), known_sources, operator and operator[:200])
    raise MalformedReply("a traced value of no known form")


def _indices(indices: object, limit: int) -> list[int]:
    if not isinstance(indices, list) or not all(type(i) is int and 0 <= i < limit for i in indices):
        raise MalformedReply("a trace that refers to a value that it lacks")
    return indices
