"""Keeps a wavefront's lanes in step where that could be observed.

Between two such places each lane runs alone. Every place gets a number that grows along
`block_order`, and the runtime always resumes the lanes that wait at the lowest: the ones that
lag. That reconverges them where hardware does.
"""

import itertools

import networkx

from .block_order import LoopEnd, control_flow
from .intrinsics import CROSS_LANE
from .ir import Block, Function, Module, parse_call
from .loops import Loops
from .matrix_cores import QUEUE, WAIT
from .memory_order import SYNC, sync_memory_accesses

_MEETINGS = CROSS_LANE | {QUEUE, WAIT}


def keep_in_step(module: Module, loops: dict[str, Loops]) -> set[str]:
    """Returns the names of the functions in which a lane may have to wait."""
    sync_memory_accesses(module)
    waiting = {
        f.name
        for f in module.functions
        if loops[f.name].spins or any(map(_is_meeting_place, f.lines))
    }
    while callers := {
        function.name
        for function in module.functions
        if function.name not in waiting and any(_may_call(line, waiting) for line in function.lines)
    }:
        waiting |= callers
    for function in module.functions:
        if function.name in waiting:
            _number_places(function, loops[function.name], waiting)
    return waiting


def _is_meeting_place(line: str) -> bool:
    return line == SYNC or bool((call := parse_call(line)) and call.callee in _MEETINGS)


def _may_call(line: str, names: set[str]) -> bool:
    call = parse_call(line)
    return bool(call and names and (call.callee in names or call.callee.startswith("%")))


def _number_places(function: Function, loops: Loops, waiting: set[str]) -> None:
    blocks = {block.label: block for block in function.blocks}
    numbers = itertools.count(1)
    with_places: list[str] = []
    # The block of the latest place, unless that is a call or inside a loop that has ended.
    latest_meeting = None
    for item in loops.order:
        if isinstance(item, LoopEnd) and item.header in loops.spins:
            _prepend(blocks[item.header], [_set_place(next(numbers)), "  call void @kb_spin()"])
            with_places.append(item.header)
            latest_meeting = None
            continue
        if isinstance(item, LoopEnd):
            # Lanes begin each round together. Numbered as the loop's end, this place holds back
            # those that took a short cut until the others have finished the round.
            last = next((label for label in reversed(with_places) if label in item.members), None)
            if last and not (last == latest_meeting and _is_on_every_round(function, item, last)):
                _prepend(blocks[item.header], [_set_place(next(numbers)), SYNC])
            if last:
                latest_meeting = None
            continue
        lines, has_place = [], False
        for line in blocks[item].lines:
            if f"{QUEUE}(" in line:
                # Lanes wait there when their queues are full, which is in the same round for all.
                lines += [_set_place(next(numbers)), line]
            elif _is_meeting_place(line):
                lines += [_set_place(next(numbers)), line]
                # A lane with no MFMA in its queue goes straight on, and so holds nobody back.
                latest_meeting, has_place = None if f"{WAIT}(" in line else item, True
            elif _may_call(line, waiting):
                enter = f"  call void @kb_enter_call(i32 {next(numbers)})"
                lines += [enter, line, "  call void @kb_leave_call()"]
                latest_meeting, has_place = None, True
            else:
                lines.append(line)
        if has_place:
            with_places.append(item)
        blocks[item].lines = lines
    for loop in loops.spins:
        for label in control_flow(function).pred[loop].keys() - loops.members[loop]:
            _prepend(blocks[label], ["  call void @kb_enter_spin()"])


def _is_on_every_round(function: Function, loop: LoopEnd, label: str) -> bool:
    """If so, and the loop's last place is there, that holds the lanes back just as well."""
    rest = control_flow(function).subgraph(loop.members - {label})
    if loop.header not in rest:
        return True
    onward = {loop.header, *networkx.descendants(rest, loop.header)}
    return onward.isdisjoint(rest.pred[loop.header])


def _set_place(number: int) -> str:
    # The sanitizer leaves this address space alone.
    return f"  store i32 {number}, ptr addrspace(5) @kb_place"


def _prepend(block: Block, lines: list[str]) -> None:
    phi_count = sum(" = phi " in line for line in block.lines)
    block.lines[phi_count:phi_count] = lines
