"""Finds the loads of a block that one check can cover: those at constant offsets from one pointer.

An unrolled loop over a tile has dozens. See runtime/load_groups.cpp.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from .memory_accesses import Origins, parse_instruction

# Mirrored by runtime/load_groups.cpp.
_MOST_OPEN_GROUPS, _MOST_SPAN_BYTES = 32, 1 << 15
_FEWEST_LOADS = 3
_OFFSET = re.compile(r"(?:\w+ )*i8, ptr(?: addrspace\(\d\))? ([%@][\w.$-]+), i\d+ (-?\d+)(?:,|$)")
# After these, memory may have changed, or other lanes may have run.
_CALL = re.compile(r"\bcall (?!.*@llvm\.(?!amdgcn|trap|debugtrap))")


@dataclass
class LoadGroup:
    base: str
    slot: int
    """Which of the runtime's copies it may use. No two groups that are open at once share one."""
    offsets: dict[int, int] = field(default_factory=dict)
    """In bytes, by the index of each load's line."""


def load_groups(lines: list[str], origins: Origins) -> dict[int, LoadGroup]:
    """By the index of each line that is in one."""
    found: dict[int, LoadGroup] = {}
    by_base: dict[tuple[str, int], dict[int, int]] = defaultdict(dict)

    def close() -> None:
        large = [item for item in by_base.items() if len(item[1]) >= _FEWEST_LOADS]
        for slot, ((base, _), offsets) in enumerate(large[:_MOST_OPEN_GROUPS]):
            found.update(dict.fromkeys(offsets, LoadGroup(base, slot, offsets)))
        by_base.clear()

    for index, line in enumerate(lines):
        instruction = parse_instruction(line)
        if instruction and instruction.opcode == "load" and not instruction.synchronises:
            access = instruction.accesses[0]
            base, offset = _without_offsets(access.pointer, origins)
            window, size = offset // _MOST_SPAN_BYTES, access.size.split()[1]
            if size.isdigit() and (offset + int(size) - 1) // _MOST_SPAN_BYTES == window:
                by_base[base, window][index] = offset
        elif instruction or _CALL.search(line):
            close()
    close()
    return found


def _without_offsets(pointer: str, origins: Origins) -> tuple[str, int]:
    offset = 0
    while origins.opcode(pointer) == "getelementptr" and (
        step := _OFFSET.match(origins.definition(pointer))
    ):
        pointer, offset = step[1], offset + int(step[2])
    return pointer, offset
