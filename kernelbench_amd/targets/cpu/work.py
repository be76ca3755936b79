"""What device code counts against the budget, and where. The units are runtime/budget.h's."""

import re

from .ir import Function
from .loops import Loops

_SLOW_CALL = re.compile(r"@llvm\.(?:amdgcn|exp|log|pow|sqrt|ldexp|frexp)")
_CALL_WORK = 10
_BULK_BYTES = re.compile(r"@llvm\.mem.*, i\d+ (?:noundef )?(\d+), i1 ")
_BULK_BYTES_PER_WORK = 16
# A block that may be skipped counts only when it runs. Counting in each would be slow, so a path
# counts once it has done this much, and a loop's header counts a little for shorter paths.
_UNCOUNTED_WORK, _SHORT_PATH_WORK = 128, 32


def work_by_block(function: Function, loops: Loops) -> dict[str, int]:
    """It always has the header of each loop, and the entry of a function that can be called."""
    blocks = {block.label: block for block in function.blocks}
    starts: dict[str, str | None] = {loop: loop for loop in loops.members}
    if not function.is_kernel:
        starts[function.blocks[0].label] = None
    counted, uncounted = {}, dict.fromkeys(blocks, 0)
    for label in (item for item in loops.order if isinstance(item, str)):
        work = _work(blocks[label].lines)
        so_far = uncounted[label] + work
        if label in starts:
            counted[label] = min(_work(loops.own_lines[starts[label]]), work + _SHORT_PATH_WORK)
        elif so_far >= _UNCOUNTED_WORK:
            counted[label] = so_far
        else:
            for successor in blocks[label].successors:
                uncounted[successor] = max(uncounted[successor], so_far)
    return counted


def _work(lines: list[str]) -> int:
    text = "\n".join(lines)
    bulk_work = sum(map(int, _BULK_BYTES.findall(text))) // _BULK_BYTES_PER_WORK
    return (
        len(lines) - text.count(" = phi ") + _CALL_WORK * len(_SLOW_CALL.findall(text)) + bulk_work
    )
