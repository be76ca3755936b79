"""Whether a failure at reduced size could be the size's fault, and a size that would settle it."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress

from ...failures import Cause
from ...submissions.source_text import cpp_in_use, python_in_use
from ...submissions.submission import Submission
from ...tasks.loading import size_constants
from ...tasks.sizing.shrink import AFFORDABLE, is_batch
from ...tasks.sizing.sizes import Size, full_size, small_size
from ...tasks.sizing.trace import trace_task
from ...tasks.task import Task

_LITERAL = re.compile(r"(?<![\w.])(\d{1,15})((?:\.0*)?[uUlLfF]*)(?![\w.])")
# A literal, or a shift, power or product of them.
_NUMBER = re.compile(
    rf"{_LITERAL.pattern}(?: *(?P<operator><<|\*\*) *\d\d?\b|(?: *\* *{_LITERAL.pattern}){{0,3}})"
)
_ASSERTED_DIVISOR = re.compile(r"(?:_CHECK|assert)\b[^;\n%]{0,200}%\s*(\d{2,15})\b")
# Small numbers are everywhere, so one counts as the batch size only where a batch size would stand.
_BATCH_POSITION = re.compile(
    r"(?:\b(?:view|reshape|empty|zeros|shape\s*[!=]=)\s*\(\s*[{(\[]?|<<<"
    r"|(?:size\(0\)|shape\[0\])\s*[!=]=|\b(?:batch\w*|[bn]|bs)\s*(?:[!=]?=|<|>=|\s))\s*(\d{1,2})\b",
    re.IGNORECASE,
)
# Where a round number describes the launch and not the problem.
_LAUNCH_GEOMETRY = re.compile(
    r"<<<.*?>>>|__launch_bounds__\s*\([^)]*\)|\bdim3\s*\w*\s*\([^;]*?\)|__shared__[^;]*;"
    r"|\b(?:threadIdx\.\w|tid|lane\w*|offset)\s*[%/&<=]\s*\d+|__shfl\w*\s*\([^;]*;"
    r"|\b(?:32|48|64|160)\s*\*\s*1024\b"  # A limit on LDS.
    r"|\+\s*\d+\s*(?:-\s*1\s*)?\)\s*/\s*\d+"
    r"|\b\w*(?:thread|block|tile|warp|wave|grid|tpb)\w*\s*(?:=\s*|\s)\d+\b(?!\s*\*)",
    re.IGNORECASE,
)
_LARGEST_WORKGROUP = 1024
_WAVE_SIZE = 64
_SHORTEST_SUSPECT = 16


class SizeHints:
    def __init__(self, task: Task, submission: Submission, built: str, cause: Cause) -> None:
        """`built` is the C++ that was compiled, and `cause` is that of the failure."""
        self._task = task
        # An assertion that held cannot be why the output is wrong.
        with_checks = cause in Cause.ERROR
        python = python_in_use(submission.entry, submission.files, with_checks)
        cpp = cpp_in_use(built, with_checks)
        # With no kernel, it fails at any size. It may build one only for the size that it wants.
        has_kernel = "__global__" in cpp if built else re.search(r"\bload(_inline)?\(", python)
        self._code = f"{python}\n{cpp}" if has_kernel else ""

    def hard_coded(self, size: Size, in_launches_too: bool = False) -> list[int]:
        """The numbers in the source that describe the task at full size, and not at `size`."""
        task, code = self._task, self._code
        if not size.overrides or not code:
            return []
        constants, changes = size_constants(task), _changes(task, size)
        gone = set(full_size(task).trace.extents) - set(size.trace.extents)
        gone |= {before for _, before, _ in changes}
        numbers = _numbers(_LAUNCH_GEOMETRY.sub(" ", code))
        least_in_launches = _WAVE_SIZE if in_launches_too else _LARGEST_WORKGROUP
        numbers |= {n for n in _numbers(code) if n > least_in_launches}
        suspects = {number for number in numbers & gone if number >= _SHORTEST_SUSPECT}
        batches = {n for name in size.overrides if is_batch(name) for n in _listed(constants[name])}
        small_batches = {n for n in batches if n <= _WAVE_SIZE}
        suspects -= small_batches - {before for name, before, _ in changes if not is_batch(name)}
        suspects |= small_batches & set(map(int, _BATCH_POSITION.findall(code)))
        for divisor in filter(None, map(int, _ASSERTED_DIVISOR.findall(code))):
            suspects |= {
                before for _, before, after in changes if after % divisor != before % divisor
            }
        return sorted(suspects)

    def size_that_keeps(self, suspects: list[int]) -> tuple[Size, frozenset[str]] | None:
        """An affordable size at which none of them is reduced, and the constants behind them."""
        constants = size_constants(self._task)
        named = constants_behind(self._task, suspects)
        all_but_batch = named | {name for name in constants if not is_batch(name)}
        # The nearer to the full size, the fewer sizes are left that the source could assume unseen.
        for keep in (all_but_batch, named, set(constants)):
            size = small_size(self._task, keep)
            if AFFORDABLE.admits(size.trace) and not set(suspects) & set(
                self.hard_coded(size, in_launches_too=True)
            ):
                return size, frozenset(named)
        return None


def constants_behind(task: Task, numbers: list[int]) -> set[str]:
    """Those that are one of `numbers`, or that one derives from, as a head's size does."""
    constants = size_constants(task)
    behind = {name for name, value in constants.items() if set(_listed(value)) & set(numbers)}
    derived = set(numbers) & set(full_size(task).trace.extents)
    derived -= {number for name in behind for number in _listed(constants[name])}
    for name, value in constants.items() if derived else ():
        doubled = 2 * value if isinstance(value, int) else [2 * item for item in value]
        with suppress(Exception):  # The task does not run at that size.
            if not is_batch(name) and derived - set(trace_task(task, {name: doubled}).extents):
                behind.add(name)
    return behind


def reduced_values(task: Task, size: Size, number: int) -> set[int]:
    """What became of the constants that are `number` at full size."""
    return {after for _, before, after in _changes(task, size) if before == number}


def with_numbers(text: str, new: Mapping[int, int]) -> str:
    """`text` with each number that is a key of `new` changed to its value."""

    def literal(match: re.Match[str]) -> str:
        return f"{new.get(int(match[1]), match[1])}{match[2]}"

    def number(match: re.Match[str]) -> str:
        value = _value_of(match)
        return f"{new[value]}{match[2]}" if value in new else _LITERAL.sub(literal, match[0])

    return _NUMBER.sub(number, text)


def _changes(task: Task, size: Size) -> list[tuple[str, int, int]]:
    constants = size_constants(task)
    return [
        (name, before, after)
        for name, new in size.overrides.items()
        for before, after in zip(_listed(constants[name]), _listed(new), strict=True)
        if before != after
    ]


def _numbers(code: str) -> set[int]:
    matches = list(_NUMBER.finditer(code))
    factors = (n for match in matches if not match["operator"] for n in _operands(match))
    return {*map(_value_of, matches), *factors}


def _operands(number: re.Match[str]) -> list[int]:
    return [int(digits) for digits, _ in _LITERAL.findall(number[0])]


def _value_of(number: re.Match[str]) -> int:
    match number["operator"], _operands(number):
        case "<<", [base, shift]:
            return int(base << shift)
        case "**", [base, exponent]:
            return int(base**exponent)
    return math.prod(_operands(number))


def _listed(constant: int | tuple[int, ...] | list[int]) -> list[int]:
    return [constant] if isinstance(constant, int) else list(constant)
