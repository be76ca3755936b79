"""Finds in the card's own code which loads may be unfinished at each line of the IR.

The compiler adds waits of its own, and which ones depends on its alias analysis. The loads and
stores that it makes also count towards a wait such as `vmcnt(4)`. So the IR is compiled once more
with a source line of its own for each instruction, and the result is followed along every path.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ....build.toolchain.commands import run_compiler
from ..ir import Module
from ..source_places import location_of
from .assembly_text import AssemblyLine, WaitCounter, instructions_in

_FIRST_LINE = 1 << 30
_MARKED = re.compile(r"\s*(?:%\S+ = )?(?:\w*tail )?(?:call|load|store|atomicrmw|cmpxchg) ")
_REGISTERS = re.compile(r"\b([va])(?:(\d+)\b|\[(\d+)(?::(\d+))?\])")
_MOST_UNFINISHED = 64


@dataclass
class MachineWaits:
    """A line goes by its number among the lines of all functions.

    A *tracked* instruction is a load to LDS, or one of inline assembly that `vmcnt` counts. The
    emulator counts those as they run, and no others.
    """

    unfinished: dict[int, int] = field(default_factory=dict)
    """The most tracked instructions that can be unfinished as the line begins."""
    unfinished_soon: dict[int, int] = field(default_factory=dict)
    """For a read in assembly, the same after a `vmcnt` wait that comes before its own wait."""
    used_early: set[int] = field(default_factory=set)
    """The loads in assembly whose registers some path touches before their wait."""
    surely_used_early: set[int] = field(default_factory=set)
    """Those for which that happens with no branch between."""


@dataclass(frozen=True)
class _MachineStep:
    code: AssemblyLine
    line: int
    is_inline: bool

    @property
    def is_tracked(self) -> bool:
        is_counted = self.code.counter == WaitCounter.VMCNT
        return is_counted and (self.is_inline or self.code.loads_to_lds)

    @property
    def waits(self) -> dict[WaitCounter, int]:
        # A function begins and ends with a wait for everything.
        if self.code.mnemonic == "s_swappc_b64":
            return dict.fromkeys(WaitCounter, 0)
        with suppress(ValueError, KeyError):
            return self.code.waits
        return {}


# What may be unfinished, with the fewest instructions that its counter has counted since. A tracked
# instruction goes by its rank from the newest, and a load to registers by its line and registers.
_Flight = tuple[WaitCounter, int, frozenset[str] | None]
_Ages = dict[_Flight, int]


def card_assembly(backend: Sequence[str], arch: str, ir_file: Path, ir: str) -> str:
    ir_file.write_text(ir)
    card = ["--target=amdgcn-amd-amdhsa", f"-mcpu={arch}", "-nogpulib"]
    return run_compiler([*backend, *card, ir_file, "-S", "-o", "-"])


def find_waits(module: Module, assemble: Callable[[str], str]) -> MachineWaits:
    blocks, successors, entries = _machine_blocks(assemble(_with_numbered_lines(module)))
    incoming: dict[str, _Ages] = {entry: {} for entry in entries}
    found, unvisited = MachineWaits(), dict.fromkeys(entries)
    while unvisited:
        del unvisited[label := next(iter(unvisited))]
        ages = _follow(blocks[label], incoming[label], found)
        for successor in successors[label] & blocks.keys():
            before = incoming.get(successor)
            younger = {key: n for key, n in ages.items() if n < (before or {}).get(key, n + 1)}
            if before is None or younger:
                incoming[successor], unvisited[successor] = (before or {}) | younger, None
    _fill_in_lost_lines(module, found.unfinished)
    return found


def _fill_in_lost_lines(module: Module, unfinished: dict[int, int]) -> None:
    """An access that the compiler has merged with another line has what holds at the next."""
    first = 0
    for block in (block for function in module.functions for block in function.blocks):
        count = 0
        for line in reversed(range(first, first := first + len(block.lines))):
            count = unfinished.setdefault(line, count)


def _with_numbered_lines(module: Module) -> str:
    nodes = (re.match(r"!(\d+) = ", line) for line in module.top_level)
    first_node = max(int(node[1]) for node in nodes if node) + 1
    lines, number = list(module.top_level), 0
    locations = []
    for function in module.functions:
        scope = location_of(function.header)
        own = {id(line) for line in function.lines}
        for line in function.render():
            if id(line) in own:
                if scope and _MARKED.match(line):
                    node, place = f"!{first_node + number}", f"line: {_FIRST_LINE + number}"
                    locations.append(f"{node} = !DILocation({place}, scope: {scope})")
                    line = re.sub(r", !dbg !\d+", "", line) + f", !dbg {node}"
                number += 1
            lines.append(line)
    return "\n".join((*lines, *locations, ""))


def _machine_blocks(
    text: str,
) -> tuple[dict[str, list[_MachineStep]], dict[str, set[str]], list[str]]:
    """The instructions of each block, the blocks that may follow it, and those of functions."""
    label, line, is_inline = "", -1, False
    blocks: dict[str, list[_MachineStep]] = {label: []}
    successors: dict[str, set[str]] = {label: set()}
    entries, falls_through = [], False

    def begin(new: str) -> str:
        successors[label].update([new] * falls_through)
        blocks[new], successors[new] = [], set()
        return new

    for raw in text.partition(".amdgpu_metadata")[0].splitlines():
        if ";;#ASM" in raw:
            is_inline = "START" in raw
        elif location := re.match(r"\s*\.loc\s+\d+ (\d+)", raw):
            line = int(location[1]) - _FIRST_LINE
        elif not is_inline and (named := re.match(r"(\.LBB\w+|[^\s.;]\S*):", raw)):
            falls_through &= named[1].startswith(".")
            entries += [named[1]] * (not named[1].startswith("."))
            label, falls_through = begin(named[1]), True
        elif re.match(r"\s*[a-zA-Z]", raw):
            code = AssemblyLine.parse(instructions_in(raw)[0])
            blocks[label].append(_MachineStep(code, line, is_inline))
            successors[label].update(re.findall(r"\.LBB\w+", code.text))
            if re.match("s_c?branch|s_endpgm|s_setpc", code.mnemonic):
                falls_through = code.mnemonic.startswith("s_cbranch")
                label = begin(f"after {len(blocks)}")
    return blocks, successors, entries


def _follow(steps: list[_MachineStep], ages: _Ages, found: MachineWaits) -> _Ages:
    """Notes what holds in a block that starts with `ages`, and returns how it ends."""
    tracked_lines: list[int] = []
    issued_here: set[_Flight] = set()
    open_reads: dict[int, int] = {}
    for step in steps:
        code = step.code
        for counter, count in step.waits.items():
            ages = {key: age for key, age in ages.items() if key[0] != counter or age < count}
        if WaitCounter.VMCNT in step.waits and step.is_inline:
            for line, tracked_before in open_reads.items():
                since = len(tracked_lines) - tracked_before
                found.unfinished_soon[line] = max(_tracked_count(ages) - since, 0)
        if step.waits or code.mnemonic == "s_barrier":
            open_reads = {}
        if step.is_tracked or re.match("ds_|flat_|s_barrier", code.mnemonic):
            # The scheduler may have moved a later load ahead of this line.
            count = _tracked_count(ages) - sum(line > step.line for line in tracked_lines)
            found.unfinished[step.line] = max(count, found.unfinished.get(step.line, 0))
        if any(key[2] for key in ages):
            touched = _registers_in(code.text)
            early = {key for key in ages if key[2] and key[2] & touched}
            found.used_early.update(key[1] for key in early)
            found.surely_used_early.update(key[1] for key in early & issued_here)
        if code.counter is not None:
            ages = _after_issue(step, code.counter, ages)
            issued_here.update(
                key for key, age in ages.items() if key[2] and age == 0 and key[1] == step.line
            )
            tracked_lines += [step.line] * step.is_tracked
            if step.is_inline and code.mnemonic.startswith("ds_read"):
                open_reads[step.line] = len(tracked_lines)
    return ages


def _after_issue(step: _MachineStep, counter: WaitCounter, ages: _Ages) -> _Ages:
    after: _Ages = {}
    for (own_counter, number, registers), age in ages.items():
        number += step.is_tracked and registers is None
        if registers is not None or number < _MOST_UNFINISHED:
            age = min(age + (own_counter == counter), _MOST_UNFINISHED)
            after[own_counter, number, registers] = age
    if step.is_tracked:
        after[counter, 0, None] = 0
    if step.is_inline and step.code.returns_data and step.code.operands:
        after[counter, step.line, _registers_in(step.code.operands[0])] = 0
    return after


def _tracked_count(ages: _Ages) -> int:
    return sum(registers is None for _, _, registers in ages)


def _registers_in(text: str) -> frozenset[str]:
    return frozenset(
        f"{file}{number}"
        for file, only, first, last in _REGISTERS.findall(text)
        for number in range(int(only or first), min(int(only or last or first), 511) + 1)
    )
