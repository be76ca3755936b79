"""Has each block tell the runtime that it runs, while a cost is counted. See runtime/counting.h.

At other times that takes one test of a flag. A loop's header also shows the runtime its counters,
and how far they are from ending the loop, so that the runtime can move them on past most rounds.
"""

import re
from itertools import takewhile

from ..listing_blocks import block_key, block_name
from .block_order import LoopEnd
from .ir import Block, Function, Module, split_operands
from .loops import Loops
from .memory_accesses import REGISTER

_DECLARATIONS = (
    "@kb_is_counting = external global i8",
    "@kb_loop_values = external global [0 x i64]",
    "declare void @kb_count_block(i32, i32) cold nounwind nonlazybind",
    "declare void @kb_count_round(i32, i32, i32, i32, i32, i32) cold nounwind nonlazybind",
)
_MOST_LOOP_VALUES = 256
_PLACE_BITS = 24
# Enough rounds for a lane that reads float after float to reach the end of a cache line.
_FEWEST_ROUNDS, _MOST_ROUNDS, _LINES_IN_ALL_ROUNDS = 4, 32, 2048
_PREAMBLE = re.compile(r"\s*%\S+ = (?:phi|alloca) ")
_PHI = re.compile(r"\s*(%\S+) = phi (.*?) \[ ")
_COUNTER_TYPE = re.compile(r"i16|i32|i64|ptr(?: addrspace\(\d+\))?")
_LABEL = r'%("[^"]*"|[\w.$-]+)'
_INCOMING = re.compile(rf", {_LABEL} \]")
_TARGET = re.compile(rf"label {_LABEL}")
_BRANCH = re.compile(rf"\s*br i1 (%\S+), label {_LABEL}, label {_LABEL}")
_DEFINITION = re.compile(r"\s*(%\S+) = (.*?)(?:, !.*)?$")
_COMPARISON = re.compile(r"icmp (?:samesign )?(\w+) (i\d\d|ptr(?: addrspace\(\d+\))?) (.*)")
_JOINS_CONDITIONS = re.compile(r"(?:and|or|xor|select|freeze) (?:disjoint )?i1 ")
_HARMLESS = re.compile(r"(?:add|sub|mul|shl|or|[sz]ext|trunc|getelementptr|ptrtoint|freeze) ")


def count_blocks(module: Module, loops: dict[str, Loops]) -> None:
    """To be called once all checks are in place. `loops` are those of the code before that."""
    # Of lanes that have parted, those that are inside a call go on first.
    for number, function in enumerate(sorted(module.functions, key=lambda f: f.is_kernel)):
        _count_function(function, loops[function.name], number % 256 << _PLACE_BITS)
    module.top_level += _DECLARATIONS


def _count_function(function: Function, loops: Loops, base: int) -> None:
    starts, places = {}, {}
    for place, item in enumerate(loops.order, base):
        # Lanes begin each round together, so a header has the place of its loop's end.
        if isinstance(item, LoopEnd):
            places[block_name(item.header)] = place
        else:
            starts[block_name(item)] = places[block_name(item)] = place
    rests = {
        block.label: f"kb.count.{index}"
        for index, block in enumerate(function.blocks)
        if block_name(block.label) in places
    }

    def renamed(incoming: re.Match[str]) -> str:
        return f", %{rests.get(incoming[1], incoming[1])} ]"

    blocks = []
    for block in function.blocks:
        lines = [_INCOMING.sub(renamed, ln) if " = phi " in ln else ln for ln in block.lines]
        if (rest := rests.get(block.label)) is None:
            blocks.append(Block(block.label, lines))
            continue
        name, preamble = block_name(block.label), list(takewhile(_PREAMBLE.match, lines))
        numbers = f"i32 {block_key(function.name, name)}, i32 {places[name]}"
        counting, body = [f"  call void @kb_count_block({numbers})"], lines[len(preamble) :]
        if block.label in loops.members:
            header = _Header(loops, block.label, preamble, rest)
            if header.can_move_on:
                counting = header.counting(f"{numbers}, i32 {starts[name]}")
                preamble, body = header.phis_before(), [*header.phis_after(), *body]
        test = [
            f"  %{rest}.flag = load i8, ptr @kb_is_counting",
            f"  %{rest}.on = icmp ne i8 %{rest}.flag, 0",
            f"  br i1 %{rest}.on, label %{rest}.ask, label %{rest}",
        ]
        blocks += [
            Block(block.label, [*preamble, *test]),
            Block(f"{rest}.ask", [*counting, f"  br label %{rest}"]),
            Block(rest, body),
        ]
    function.blocks = blocks


class _Header:
    """A gap is the difference of two numbers whose comparison can end the loop."""

    def __init__(self, loops: Loops, label: str, phis: list[str], rest: str) -> None:
        self._label, self._phis, self._rest = label, phis, rest
        members = loops.members[label]
        self._types = {found[1]: found[2] for found in map(_PHI.match, phis) if found}
        self._counters = [n for n, kind in self._types.items() if _COUNTER_TYPE.fullmatch(kind)]
        self._copies = {name: f"%{rest}.was{index}" for index, name in enumerate(self._types)}
        self._before = dict(self._copies)
        inside = [ln for loop in loops.own_lines if loop in members for ln in loops.own_lines[loop]]
        self._definitions = {
            found[1]: found[2] for found in map(_DEFINITION.match, inside) if found
        }
        self._lines: list[str] = []
        self._gaps: list[str] = []
        for branch in filter(None, map(_BRANCH.match, loops.own_lines[label])):
            if not members.issuperset(branch.groups()[1:]):
                self._add_gaps(branch[1])
        rounds = 1 << (_LINES_IN_ALL_ROUNDS // len(inside)).bit_length() >> 1
        is_innermost = len(inside) == len(loops.own_lines[label])
        self._rounds = max(min(rounds, _MOST_ROUNDS) * is_innermost, _FEWEST_ROUNDS)
        outside = (ln for o in loops.own_lines if o not in members for ln in loops.own_lines[o])
        # With a second way in, a value from outside may not have been made yet.
        has_one_way_in = members.intersection(_TARGET.findall("\n".join(outside))) <= {label}
        fits = len(self._counters) + len(self._gaps) <= _MOST_LOOP_VALUES
        is_whole = len(self._types) == len(phis)
        self.can_move_on = (
            bool(self._counters and self._gaps) and has_one_way_in and fits and is_whole
        )

    def phis_before(self) -> list[str]:
        pairs = zip(self._phis, self._before.items(), strict=True)
        return [line.replace(f"{name} = ", f"{copy} = ", 1) for line, (name, copy) in pairs]

    def phis_after(self) -> list[str]:
        return [
            f"  {name} = phi {self._types[name]} [ {copy}, %{self._label} ], "
            f"[ {copy}{'.moved' * (name in self._counters)}, %{self._rest}.ask ]"
            for name, copy in self._before.items()
        ]

    def counting(self, numbers: str) -> list[str]:
        values = [self._widened(self._types[n], self._before[n], "sext") for n in self._counters]
        slots = [
            f"ptr getelementptr (i64, ptr @kb_loop_values, i32 {index})"
            for index in range(len(values) + len(self._gaps))
        ]
        lines = self._lines
        lines += [f"  store i64 {v}, {s}" for v, s in zip(values + self._gaps, slots, strict=True)]
        counts = f"i32 {self._rounds}, i32 {len(values)}, i32 {len(self._gaps)}"
        lines.append(f"  call void @kb_count_round({numbers}, {counts})")
        for name, slot in zip(self._counters, slots, strict=False):
            lines.append(f"  {self._before[name]}.moved = load {self._types[name]}, {slot}")
        return lines

    def _add_gaps(self, condition: str) -> None:
        definition = self._definitions.get(condition, "")
        if _JOINS_CONDITIONS.match(definition):
            for part in REGISTER.findall(definition):
                self._add_gaps(part)
        elif found := _COMPARISON.match(definition):
            predicate, kind = found[1], found[2]
            sides = [self._copied(side) for side in split_operands(found[3])]
            if None not in sides:
                extension = "zext" if predicate.startswith("u") else "sext"
                low, high = (self._widened(kind, str(side), extension) for side in sides)
                # Either way the comparison changes between the gaps 1 and 0.
                if predicate.endswith(("gt", "le")):
                    low, high = high, low
                self._gaps.append(self._emit(f"sub i64 {high}, {low}"))

    def _copied(self, value: str) -> str | None:
        """It is worked out ahead of its place in the round. None if that could do harm."""
        if value in self._copies or value not in self._definitions:
            return self._copies.get(value, value)
        definition = self._definitions[value]
        if not _HARMLESS.match(definition) or len(self._copies) > _MOST_LOOP_VALUES:
            return None
        if any(self._copied(operand) is None for operand in REGISTER.findall(definition)):
            return None
        self._copies[value] = self._emit(
            REGISTER.sub(lambda operand: self._copies.get(operand[0], operand[0]), definition)
        )
        return self._copies[value]

    def _widened(self, kind: str, value: str, extension: str) -> str:
        cast = "ptrtoint" if kind.startswith("ptr") else extension
        return value if kind == "i64" else self._emit(f"{cast} {kind} {value} to i64")

    def _emit(self, expression: str) -> str:
        name = f"%{self._rest}.{len(self._lines)}"
        self._lines.append(f"  {name} = {expression}")
        return name
