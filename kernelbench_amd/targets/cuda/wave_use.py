"""Reads from PTX, which is nvcc's assembly, how far a kernel leans on an AMD card's wavefronts."""

import re

from ..base import WaveUse

_MOST_WARPS = 32
# A shuffle's width of 64 makes its last number negative.
_WIDE_SHUFFLE = re.compile(r"shfl\.sync[^,;]*,[^,]*,\s*(?:(?:3[2-9]|[4-6]\d),|[^,]*,\s*-\d)")
_ACROSS_LANES = re.compile(r"\b(?:shfl|vote|match|bar\.warp)\.sync|\.volatile\.shared")
_WAVE_INDEX = re.compile(r"\bshr\.[us]\d+[^;]*, 6;|\band\.b\d+[^;]*, (?:-64|-256|960|3840);")
_LANE_INDEX = re.compile(r"\b(?:and|setp)\.[^;]*, (?:6[34]|252);")
_LDS_ARRAY = re.compile(r"\.shared \.align (\d+) \.b8 (\w+)\[(\d+)\]")
_NUMBER_IN_A_REGISTER = re.compile(r"\bmov\.[bus]32\s+(%r\d+), (-?\d+);")
_LABEL = re.compile(r"(\$\w+):")
_BRANCH = re.compile(r"\bbra(?:\.uni)?\s+(\$\w+)")
_NEVER_GOES_ON = re.compile(r"^\s*(?:bra|ret|exit)\b", re.MULTILINE)
_POLLS = re.compile(r"\batom\.|\bld\.(?:volatile|acquire|relaxed)")
_JOINS_LANES = re.compile(r"\bbar(?:rier)?\.")
_SHUFFLE_OR_VOTE = re.compile(r"\b(?:shfl|vote|match)\.sync")


def wave_use_in(ptx: str) -> WaveUse:
    """The compiled code has no comments or messages, and no constant that is not used."""
    functions = re.split(r"\.(?:entry|func)\b", re.sub(r"//[^\n]*", "", ptx))
    return max(map(_wave_use_of, functions))


def _wave_use_of(function: str) -> WaveUse:
    numbers = dict(_NUMBER_IN_A_REGISTER.findall(function))
    with_numbers = re.sub(r"(?<=, )%r\d+", lambda r: numbers.get(r[0], r[0]), function)
    if _WIDE_SHUFFLE.search(with_numbers):
        return WaveUse.NEEDS_64_LANES
    is_across_lanes = _ACROSS_LANES.search(function)
    # The lanes of one wave can share LDS with no barrier.
    is_lockstep = "ld.shared" in function and not re.search(r"\bbar(?:rier)?\.(?!warp)", function)
    uses_warp_size = "WARP_SZ" in function
    if is_across_lanes and uses_warp_size:
        # Its shuffles suit any card, but it may still count its waves as an AMD card has them.
        counts_by_64: object = _WAVE_INDEX.search(function) or _has_too_few_wave_slots(function)
    elif is_across_lanes:
        counts_by_64 = _WAVE_INDEX.search(function) or _LANE_INDEX.search(function)
    elif is_lockstep and not uses_warp_size:
        # With no barrier, each wave of a larger workgroup has to pick its own part of LDS.
        counts_by_64 = _WAVE_INDEX.search(_making_lds_addresses(function))
    else:
        return WaveUse.NONE
    if counts_by_64:
        return WaveUse.NEEDS_64_LANES
    if _exchanges_after_polling(function):
        return WaveUse.EXCHANGES_AFTER_POLLING
    return WaveUse.EXCHANGES_VALUES


def _has_too_few_wave_slots(function: str) -> bool:
    """Whether warpSize may index an LDS array that lacks a slot for each warp of a workgroup."""
    addresses = _making_lds_addresses(function)
    return "WARP_SZ" in addresses and any(
        name in addresses and int(byte_count) // int(alignment) < _MOST_WARPS
        for alignment, name, byte_count in _LDS_ARRAY.findall(function)
    )


def _registers_in(instruction: str) -> list[str]:
    """The first is the one that it writes, or a branch's condition. With none, it is empty."""
    return re.findall(r"%\w+", instruction) or [""]


def _making_lds_addresses(function: str) -> str:
    """The arithmetic that the addresses of its LDS accesses come from."""
    wanted, kept = set(re.findall(r"\.shared[^;\[]*\[(%\w+)", function)), []
    for instruction in reversed(function.split(";")):
        written, *read = _registers_in(instruction)
        if written in wanted and "[" not in instruction:
            wanted.update(read)
            kept.append(f"{instruction};")
    return "".join(kept)


def _exchanges_after_polling(function: str) -> bool:
    """Lanes that leave such a loop early do not wait for the rest, as they would on an AMD card."""
    instructions = function.split(";")
    places = {label: at for at, text in enumerate(instructions) for label in _LABEL.findall(text)}
    jumps = {
        at: places[branch[1]]
        for at, text in enumerate(instructions)
        if (branch := _BRANCH.search(text)) and branch[1] in places
    }
    pending, seen = _branches_of_polling_loops(instructions, jumps), set()
    while pending:
        at = pending.pop()
        if at in seen or at >= len(instructions) or _JOINS_LANES.search(instructions[at]):
            continue
        seen.add(at)
        if _SHUFFLE_OR_VOTE.search(instructions[at]):
            return True
        pending += [jumps[at]] if at in jumps else []
        pending += [] if _NEVER_GOES_ON.search(instructions[at]) else [at + 1]
    return False


def _branches_of_polling_loops(instructions: list[str], jumps: dict[int, int]) -> list[int]:
    """Those inside a loop whose condition comes from a volatile or atomic read."""
    loop_ends = {start: end for end, start in jumps.items() if start <= end}
    polled: set[str] = set()
    found, inside_until = [], -1
    for at, instruction in enumerate(instructions):
        inside_until = max(inside_until, loop_ends.get(at, -1))
        first, *read = _registers_in(instruction)
        if at in jumps:
            found += [at] if at <= inside_until and first in polled else []
        elif _POLLS.search(instruction) or (polled.intersection(read) and "[" not in instruction):
            polled.add(first)
    return found
