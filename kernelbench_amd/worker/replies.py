"""Reading the candidate's replies. Submitted code can write them, so every field is checked."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, TypeVar

from ..results import Status, Verdict
from ..sandbox.channel import MalformedReply
from ..targets.base import Refusal
from ..text import shorten

_T = TypeVar("_T")


@dataclass(frozen=True)
class CallReport:
    launches: int
    time_ms: float | None
    operators: Counter[str]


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


def call_report(reply: dict[str, Any], is_timed: bool) -> CallReport:
    if problem := text_field(reply, "wrong_output"):
        raise Verdict(Status.INCORRECT, problem)
    if problem := text_field(reply, "lazy_output"):
        raise Verdict(Status.SHORTCUT, f"{problem}, and could do its work after the clock stops")
    time_ms = field(reply, "time_ms", float) if is_timed else None
    if is_timed and not (time_ms and 1e-6 < time_ms < math.inf):
        raise MalformedReply("a time that is not a positive number")
    operators = field(reply, "operators", dict) or {}
    if any(type(count) is not int for count in operators.values()):
        raise MalformedReply("operator counts that are not integers")
    return CallReport(field(reply, "launches", int) or 0, time_ms, Counter(operators))
