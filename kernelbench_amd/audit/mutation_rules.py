"""The mistakes that people and models make in kernels, each as an edit of the source."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..submissions.hints.cpp_tokens import TokenKind
from .mutation_sites import DeviceFunction

# The first changes the strictness. The second moves the limit by one in the other direction, and
# adds where it could subtract, so that no unsigned limit wraps.
_COMPARISONS = {
    "<": ("<=", "+ 1 <"),
    "<=": ("<", "<= 1 +"),
    ">": (">=", "> 1 +"),
    ">=": (">", "+ 1 >="),
    "&&": ("||",),
    "||": ("&&",),
}
# `s >= 0` stays true when `s` is halved, or unsigned.
_ENDLESS_IN_A_LOOP = frozenset({">=", "+ 1 >=", "||", "==", "!="})
_ARITHMETIC = {"+": "-", "-": "+", "*": "+", "/": "*"}
_OTHER_OPERATORS = {
    "+=": ("-=", "="),
    "-=": ("+=",),
    "*=": ("+=",),
    "/=": ("*=",),
    "==": ("!=",),
    "!=": ("==",),
}
_TWINS = (
    *(("fmaxf", "fminf"), ("fmax", "fmin"), ("max", "min"), ("atomicMax", "atomicMin")),
    *(("sqrtf", "rsqrtf"), ("sqrt", "rsqrt"), ("sinf", "cosf"), ("floorf", "ceilf")),
    *(("expf", "exp2f"), ("exp", "exp2"), ("logf", "log2f"), ("log", "log2")),
    *(("tanhf", "erff"), ("tanh", "erf"), ("__shfl_down", "__shfl_up")),
)
_FUNCTIONS = {
    **{one: other for pair in _TWINS for one, other in (pair, pair[::-1])},
    "__expf": "exp2f",
    "__logf": "log2f",
    "expm1f": "expf",
    "log1pf": "logf",
    "fabsf": "",
    "fabs": "",
    "atomicAdd": "atomicExch",
    "__shfl_xor": "__shfl_down",
}
_NOT_IN_STD = frozenset({"rsqrt", "rsqrtf", ""})
_BARRIERS = frozenset(
    {"__syncthreads", "__syncwarp", "__threadfence", "__threadfence_block"}
    | {"__builtin_amdgcn_s_barrier", "__builtin_amdgcn_wave_barrier"}
)
_AXES = {"x": "y", "y": "x", "z": "y", "w": "z"}
_EXTREMES = frozenset({"INFINITY", "FLT_MAX", "DBL_MAX", "HUGE_VALF"})
_FLOAT = re.compile(r"((?:\d+\.\d*|\.\d+)(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+)([fF]?)")
# Far outside any tolerance, and below one so that the largest float stays finite.
_CONSTANT_FACTOR = 0.9
# A stretch with one of these may cross from one Python literal into the next, or hold a directive.
_UNSAFE_TO_REPLACE = re.compile(r"""["'#\\]""")


class Edit(NamedTuple):
    start: int
    end: int
    """Offsets in the file."""
    replacement: str
    kind: str


def edits_of(function: DeviceFunction) -> list[Edit]:
    edits = set(_loop_starts(function))
    for index in function.sites():
        for rule in (_comparison, _guard, _barrier, _operator, _subscript, _axis, _constant):
            edits.update(rule(function, index))
    return sorted(edits)


def _edit(function: DeviceFunction, where: int | range, replacement: str, kind: str) -> Edit:
    first, last = (where, where) if isinstance(where, int) else (where[0], where[-1])
    return Edit(function.tokens[first].start, function.tokens[last].end, replacement, kind)


def _comparison(function: DeviceFunction, index: int) -> Iterator[Edit]:
    if function.text_at(index - 1) == "auto":
        return
    for replacement in _COMPARISONS.get(function.text_at(index), ()):
        if not (index in function.in_loop_test and replacement in _ENDLESS_IN_A_LOOP):
            yield _edit(function, index, replacement, "bounds")


def _guard(function: DeviceFunction, index: int) -> Iterator[Edit]:
    if function.text_at(index) != "if" or function.text_at(index + 1) != "(":
        return
    test = function.inside(index + 1)
    compares = any(
        function.text_at(i) in ("<", "<=", ">", ">=") and function.may_change(i) for i in test
    )
    if not compares or _UNSAFE_TO_REPLACE.search(function.source(test)):
        return
    first = function.text_at(test.stop + 1 + (function.text_at(test.stop + 1) == "{"))
    if first != "break":
        yield _edit(
            function, test, "false" if first in ("return", "continue") else "true", "bounds"
        )


def _loop_starts(function: DeviceFunction) -> Iterator[Edit]:
    for loop in function.for_loops:
        words = function.fragment.texts(loop.start)
        # A loop that runs until two values are equal might now step past its end.
        if words.count("=") != 1 or "!=" in function.fragment.texts(loop.test):
            continue
        start = loop.start[words.index("=") - 1 :]
        if start and function.may_change(start[0]):
            yield _edit(function, start, f"{function.source(start)} + 1", "bounds")


def _barrier(function: DeviceFunction, index: int) -> Iterator[Edit]:
    call = range(index, index + 3)
    if function.text_at(index) in _BARRIERS and function.fragment.texts(call[1:]) == ["(", ")"]:
        yield _edit(function, call, "", "barrier")


def _operator(function: DeviceFunction, index: int) -> Iterator[Edit]:
    text = function.text_at(index)
    if text in _ARITHMETIC and function.is_binary(index):
        # `a*+b` must not become `a++b`.
        gap = " " if function.text_at(index + 1)[:1] in ("+", "-") else ""
        yield _edit(function, index, _ARITHMETIC[text] + gap, "operator")
    elif text in _OTHER_OPERATORS and index not in function.in_loop_test:
        yield from (_edit(function, index, other, "operator") for other in _OTHER_OPERATORS[text])
    elif text in _FUNCTIONS and function.text_at(index + 1) == "(":
        link = function.text_at(index - 1)
        if link not in (".", "->") and not (link == "::" and _FUNCTIONS[text] in _NOT_IN_STD):
            yield _edit(function, index, _FUNCTIONS[text], "operator")


def _subscript(function: DeviceFunction, index: int) -> Iterator[Edit]:
    if function.text_at(index) != "[" or not (inside := function.inside(index)):
        return
    whole = range(index, inside.stop + 1)
    if function.text_at(inside.stop) == "]":
        yield _edit(function, whole, f"{function.source(whole)[:-1]} + 1]", "index")
        if function.text_at(index - 1) != "]":
            yield from _swapped_variables(function, index)


def _swapped_variables(function: DeviceFunction, opener: int) -> Iterator[Edit]:
    """The first and the last variable of `[row * n + col]`, or of `[row][col]`, change places."""
    end = opener
    while function.text_at(end) == "[":
        end = function.inside(end).stop + 1
    chain = range(opener, min(end, function.body.stop))
    variables = [i for i in chain if function.is_variable(i)]
    if not variables or function.text_at(variables[0]) == function.text_at(variables[-1]):
        return
    first, last = variables[0], variables[-1]
    symbols = {function.text_at(i) for i in chain[1:-1] if function.kind_at(i) is TokenKind.SYMBOL}
    if symbols in ({"+"}, {"*"}):
        return  # The order makes no difference.
    left, right = (function.source(range(i, i + 1)) for i in (first, last))
    before = function.source(range(opener, first + 1)).removesuffix(left)
    between = function.source(range(first, last + 1)).removeprefix(left).removesuffix(right)
    after = function.source(range(last, chain.stop)).removeprefix(right)
    yield _edit(function, chain, before + right + between + left + after, "index")


def _axis(function: DeviceFunction, index: int) -> Iterator[Edit]:
    axis, member = function.text_at(index), range(index - 2, index + 1)
    if axis in _AXES and function.text_at(index - 1) == ".":
        yield _edit(function, member, function.source(member)[:-1] + _AXES[axis], "index")


def _constant(function: DeviceFunction, index: int) -> Iterator[Edit]:
    text = function.text_at(index)
    if text in _EXTREMES:
        yield _edit(function, index, "0.0f", "constant")
    elif function.kind_at(index) is TokenKind.NUMBER and (number := _FLOAT.fullmatch(text)):
        value = float(f"{float(number[1]) * _CONSTANT_FACTOR:.7g}") or 1.0
        yield _edit(function, index, f"{value!r}{number[2]}", "constant")
