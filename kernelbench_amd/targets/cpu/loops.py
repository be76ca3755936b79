"""A function's loops: which blocks are whose, and which of them only wait."""

import re

from .block_order import LoopEnd, block_order
from .ir import Function, parse_call
from .memory_accesses import parse_instruction

_DEVICE_FENCE = re.compile(r'\s*fence (?!syncscope\("(?:workgroup|wavefront|singlethread))')
# What a loop may call and still do the same on each round that reads the same.
_REPEATABLE = re.compile(
    r"@llvm\.(?:[su](?:min|max)|amdgcn\.(?:s\.sleep|s\.waitcnt|wave\.barrier|ballot|readfirstlane))"
)


class Loops:
    """A loop goes by the label of its header, and None stands for all that is outside loops."""

    def __init__(self, function: Function) -> None:
        self.order = block_order(function)
        self.members = {end.header: end.members for end in self.order if isinstance(end, LoopEnd)}
        # An inner loop ends first.
        self.innermost = {b: loop for loop in reversed(self.members) for b in self.members[loop]}
        self.own_lines: dict[str | None, list[str]] = {}
        """Without those of the loops inside."""
        for block in function.blocks:
            self.own_lines.setdefault(self.innermost.get(block.label), []).extend(block.lines)
        self.fenced = {
            loop for loop in self.members if any(map(_DEVICE_FENCE.match, self.own_lines[loop]))
        }
        """In these, even a plain load sees what other workgroups write."""
        headers = {block.label: block for block in function.blocks if block.label in self.members}
        self.spins = {
            loop
            for loop, header in headers.items()
            if " = phi " not in header.lines[0] and self._only_reads(loop)
        }
        """These carry nothing from round to round, so only a change in memory ends them."""

    def _only_reads(self, loop: str) -> bool:
        """An atomic counts as a read: if it changes memory, the next round reads something else."""
        lines = self.own_lines[loop]
        instructions = list(filter(None, map(parse_instruction, lines)))
        return (
            all(self.innermost[label] == loop for label in self.members[loop])
            and all(_REPEATABLE.match(call.callee) for call in filter(None, map(parse_call, lines)))
            and all(instruction.opcode != "store" for instruction in instructions)
            and any(instruction.synchronises or loop in self.fenced for instruction in instructions)
        )
