"""Keeps a wavefront's lanes in step where that could be observed.

Between two such places each lane runs alone. Every place gets a number that grows along
`block_order`, and the runtime always resumes the lanes that wait at the lowest: the ones that
lag. That reconverges them where hardware does.
"""

import itertools
import re

from .block_order import LoopEnd, block_order, control_flow
from .intrinsics import BARRIER, CROSS_LANE
from .ir import Block, Function, Module, parse_call

_SYNC = "  call void @kb_wave_sync()"
_ACCESS = re.compile(r"\s*(?:%\S+ = )?(load|store|atomicrmw|cmpxchg) ")
_ANY_ACCESS = frozenset({"load", "store", "atomic"})


def keep_in_step(module: Module) -> set[str]:
    """Returns the names of the functions in which a lane may have to wait."""
    for function in module.functions:
        _sync_memory_accesses(function)
    waiting = {f.name for f in module.functions if any(map(_is_meeting_place, f.lines))}
    while callers := {
        function.name
        for function in module.functions
        if function.name not in waiting and any(_may_call(line, waiting) for line in function.lines)
    }:
        waiting |= callers
    for function in module.functions:
        if function.name in waiting:
            _number_places(function, waiting)
    return waiting


def _is_meeting_place(line: str) -> bool:
    return line == _SYNC or bool((call := parse_call(line)) and call.callee in CROSS_LANE)


def _may_call(line: str, names: set[str]) -> bool:
    call = parse_call(line)
    return bool(call and names and (call.callee in names or call.callee.startswith("%")))


def _lds_accesses(line: str) -> frozenset[str]:
    if access := _ACCESS.match(line):
        kind = access[1] if access[1] in _ANY_ACCESS else "atomic"
        return frozenset({kind} if "ptr addrspace(3)" in line else ())
    call = parse_call(line)
    if call and call.callee.startswith("@llvm.mem") and "ptr addrspace(3)" in line:
        destination = line.partition(f"{call.callee}(")[2]
        return frozenset({"store" if destination.startswith("ptr addrspace(3)") else "load"})
    return frozenset()


def _sync_memory_accesses(function: Function) -> None:
    """Lanes of one wave may pass data through LDS with no barrier, since they run as one.

    So they meet before a volatile access, and before an LDS access that may follow one of
    another kind with no barrier between. Code with barriers pays next to nothing for this.
    """
    incoming = _accesses_since_barrier(function)
    for block in function.blocks:
        unsynced = incoming[block.label]
        lines = []
        for line in block.lines:
            kinds = _lds_accesses(line)
            is_volatile = _ACCESS.match(line) and " volatile " in line
            if is_volatile or (kinds and unsynced - kinds):
                lines.append(_SYNC)
                unsynced = frozenset()
            unsynced = frozenset() if f"{BARRIER}(" in line else unsynced | kinds
            lines.append(line)
        block.lines = lines


def _accesses_since_barrier(function: Function) -> dict[str, frozenset[str]]:
    """For each block, the kinds of LDS access on some path to it from the last barrier."""
    blocks = {block.label: block for block in function.blocks}
    incoming = dict.fromkeys(blocks, frozenset[str]())
    if not function.is_kernel:
        incoming[function.blocks[0].label] = _ANY_ACCESS
    graph = control_flow(function)
    pending = list(reversed(blocks))
    while pending:
        label = pending.pop()
        outgoing = incoming[label]
        for line in blocks[label].lines:
            outgoing = frozenset() if f"{BARRIER}(" in line else outgoing | _lds_accesses(line)
        for successor in graph.succ[label]:
            if not outgoing <= incoming[successor]:
                incoming[successor] |= outgoing
                pending.append(successor)
    return incoming


def _number_places(function: Function, waiting: set[str]) -> None:
    blocks = {block.label: block for block in function.blocks}
    numbers = itertools.count(1)
    with_places: set[str] = set()
    for item in block_order(function):
        if isinstance(item, LoopEnd):
            # Lanes begin each round together. Numbered as the loop's end, this place holds back
            # those that took a short cut until the others have finished the round.
            if item.members & with_places:
                _prepend(blocks[item.header], [_set_place(next(numbers)), _SYNC])
            continue
        lines = []
        for line in blocks[item].lines:
            if _is_meeting_place(line):
                lines += [_set_place(next(numbers)), line]
            elif _may_call(line, waiting):
                enter = f"  call void @kb_enter_call(i32 {next(numbers)})"
                lines += [enter, line, "  call void @kb_leave_call()"]
            else:
                lines.append(line)
        if len(lines) > len(blocks[item].lines):
            with_places.add(item)
        blocks[item].lines = lines


def _set_place(number: int) -> str:
    return f"  store i32 {number}, ptr @kb_place"


def _prepend(block: Block, lines: list[str]) -> None:
    phi_count = sum(" = phi " in line for line in block.lines)
    block.lines[phi_count:phi_count] = lines
