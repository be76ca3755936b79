"""Finds where the lanes of a wave must meet so that memory sees them run as one.

On a card every lane has finished one access before any begins the next. So lanes may pass data with
no barrier: through LDS, and through any memory with `volatile` or a fence.
"""

import re
from typing import NamedTuple

from .block_order import control_flow
from .intrinsics import BARRIER, PREFIX
from .ir import Function, Module, parse_call
from .memory_accesses import Origins, parse_instruction

SYNC = "  call void @kb_wave_sync()"

_FLAT, _LDS = 0, 3
_STATIC_LDS = re.compile(r"(@\S+) = (?!.*\bexternal )[\w ]*addrspace\(3\) global ")
_LDS_MADE_FLAT = re.compile(r"addrspacecast \(?ptr addrspace\(3\)")
_BARRIERS = (f"{BARRIER}(", f"{PREFIX}wave.barrier(")


class _Access(NamedTuple):
    writes: bool
    variable: str | None
    """None if it may be anywhere in LDS."""

    def conflicts_with(self, other: "_Access") -> bool:
        may_overlap = self.variable == other.variable or None in (self.variable, other.variable)
        return may_overlap and (self.writes or other.writes)


_Accesses = frozenset[_Access]
_ANYTHING = frozenset({_Access(writes=True, variable=None)})


def sync_memory_accesses(module: Module) -> None:
    """Puts `SYNC` before each volatile access and fence, and between LDS accesses that conflict.

    Code that parts its writes from its reads with barriers pays next to nothing for this.
    """
    static_lds = {match[1] for line in module.top_level if (match := _STATIC_LDS.match(line))}
    everything = (*module.top_level, *(line for f in module.functions for line in f.lines))
    # A pointer to LDS turns flat where it is passed to a function, or is one of several choices.
    spaces = {_LDS, _FLAT} if any(map(_LDS_MADE_FLAT.search, everything)) else {_LDS}
    for function in module.functions:
        _sync_function(function, _LdsUse(function, static_lds, spaces))


class _LdsUse:
    """What each line of one function may do to LDS."""

    def __init__(self, function: Function, static_lds: set[str], spaces: set[int]) -> None:
        origins = Origins(function)
        self._accesses = {
            line: frozenset(
                _Access(access.writes, origin if origin in static_lds else None)
                for access in instruction.accesses
                if access.address_space in spaces
                for origin in [origins.of(access.pointer)]
            )
            for line in function.lines
            if (instruction := parse_instruction(line))
        }

    def of(self, line: str) -> _Accesses:
        return self._accesses.get(line, frozenset())

    def pending_after(self, line: str, pending: _Accesses) -> _Accesses:
        """The accesses that some lanes may have made and others not."""
        if any(barrier in line for barrier in _BARRIERS):
            return frozenset()
        # Lanes come back from a call one by one, each straight from the callee's last access.
        if (call := parse_call(line)) and not call.callee.startswith(("@llvm.", "@kb_", "asm")):
            return _ANYTHING
        return pending | self.of(line)


def _sync_function(function: Function, lds: _LdsUse) -> None:
    incoming = _pending_on_entry(function, lds)
    fences = {block.label: _lone_fences(block.lines) for block in function.blocks}
    # A lane that holds a lock waits at the fence, so one that spins on that lock must wait too.
    atomics_meet = any(fences.values())
    for block in function.blocks:
        pending, lines = incoming[block.label], []
        for index, line in enumerate(block.lines):
            if (
                index in fences[block.label]
                or _is_ordered(line, atomics_meet)
                or any(new.conflicts_with(old) for new in lds.of(line) for old in pending)
            ):
                lines.append(SYNC)
                pending = frozenset()
            pending = lds.pending_after(line, pending)
            lines.append(line)
        block.lines = lines


def _pending_on_entry(function: Function, lds: _LdsUse) -> dict[str, _Accesses]:
    """For each block, the LDS accesses on some path to it from the last barrier."""
    blocks = {block.label: block for block in function.blocks}
    incoming = dict.fromkeys(blocks, _Accesses())
    if not function.is_kernel:
        incoming[function.blocks[0].label] = _ANYTHING
    graph = control_flow(function)
    unvisited = list(reversed(blocks))
    while unvisited:
        label = unvisited.pop()
        outgoing = incoming[label]
        for line in blocks[label].lines:
            outgoing = lds.pending_after(line, outgoing)
        for successor in graph.succ[label]:
            if not outgoing <= incoming[successor]:
                incoming[successor] |= outgoing
                unvisited.append(successor)
    return incoming


def _lone_fences(lines: list[str]) -> set[int]:
    """`__syncthreads` and `__syncwarp` are a barrier between two fences: one place is enough."""
    return {
        index
        for index, line in enumerate(lines)
        if line.lstrip().startswith("fence ")
        and not any(b in near for near in lines[max(index - 1, 0) : index + 2] for b in _BARRIERS)
    }


def _is_ordered(line: str, atomics_meet: bool) -> bool:
    instruction = parse_instruction(line)
    return bool(
        instruction
        and (instruction.synchronises if atomics_meet else "volatile" in instruction.head)
    )
