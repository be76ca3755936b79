"""Compiles device IR for the AMD card, and keeps its assembly as a listing.

The emulator counts how often each block of the IR runs. The backend merges blocks and drops their
names, but it keeps line numbers. So each instruction gets a made-up line, which stands for its
block and its place in the source, and the listing has those two in the lines' stead.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...build.toolchain.commands import CompileFailure, run_compiler
from ...build.toolchain.resource_report import REMARKS_FLAG
from ..listing_blocks import (
    BLOCK_MARK,
    BLOCK_START,
    LIBRARY_MARK,
    block_name,
    loop_depth,
    without_debugging,
)
from .ir import Function, parse_module
from .loops import Loops
from .source_places import SourcePlaces, location_of

_NODE_NUMBER = re.compile(r"^!(\d+) = ", re.MULTILINE)
_LOCATION = re.compile(r"!dbg !\d+")
_LINE = re.compile(r"\s*\.loc\s+\d+ (\d+)")
_INSTRUCTION = re.compile(r"\t[a-z]")
_DEBUG_LINE = re.compile(r"\t\.(?:loc\s|file\s|cfi_)")
# Above any line of a source, which a function's own heading keeps.
_FIRST_LINE = 10_000_000


@dataclass(frozen=True)
class _Origin:
    block: str
    loop_depth: int
    place: str | None


def compile_for_card(
    backend: Sequence[str], arch: str, device_ir: Path, code_object: Path, listing: Path
) -> str:
    """Gives clang's remarks. The listing is left empty if it does not assemble."""
    command = [*backend, "--target=amdgcn-amd-amdhsa", f"-mcpu={arch}", "-nogpulib"]
    marked_ir = code_object.with_suffix(".marked.ll")
    text, origins = _with_made_up_lines(device_ir.read_text(errors="replace"))
    marked_ir.write_text(text)
    try:
        remarks = run_compiler([*command, REMARKS_FLAG, marked_ir, "-S", "-o", listing])
        text = without_debugging(listing.read_text(errors="replace"))
        listing.write_text("\n".join(_annotated(text.split("\n"), origins)))
        run_compiler([*command, listing, "-o", code_object])
    except CompileFailure:
        listing.write_text("")
        # Only the source as it stands can condemn itself, and its errors name the true lines.
        return run_compiler([*command, REMARKS_FLAG, device_ir, "-o", code_object])
    return remarks


def _with_made_up_lines(device_ir: str) -> tuple[str, list[_Origin]]:
    module = parse_module(device_ir)
    places, origins = SourcePlaces(module), list[_Origin]()
    first_node = max(map(int, _NODE_NUMBER.findall(device_ir))) + 1
    lines = list(module.top_level)
    for function in module.functions:
        if scope := location_of(function.header):
            loops, nodes = Loops(function), dict[_Origin, int]()
            depths = Counter(label for members in loops.members.values() for label in members)
            of_libraries = _sides_of_library_branches(function, places)
            for block in function.blocks:
                for index, line in enumerate(block.lines):
                    if not (location := location_of(line)):
                        continue
                    name = block_name(block.label) + LIBRARY_MARK * (block.label in of_libraries)
                    origin = _Origin(name, depths[block.label], places.own_place(location))
                    if origin not in nodes:
                        nodes[origin] = first_node + len(origins)
                        fields = f"line: {_FIRST_LINE + len(origins)}, scope: {scope}"
                        lines.append(f"!{nodes[origin]} = !DILocation({fields})")
                        origins.append(origin)
                    block.lines[index] = _LOCATION.sub(f"!dbg !{nodes[origin]}", line)
        lines += function.render()
    return "\n".join([*lines, ""]), origins


def _sides_of_library_branches(function: Function, places: SourcePlaces) -> set[str]:
    """The blocks that only a header's branches lead to, and that end in one of those."""
    ends_in_a_header = {
        block.label
        for block in function.blocks
        if (location := location_of(block.lines[-1])) and not places.exact_place(location)
    }
    own = (block for block in function.blocks if block.label not in ends_in_a_header)
    reached_by_own_code = {label for block in own for label in block.successors}
    return ends_in_a_header - reached_by_own_code - {function.blocks[0].label}


def _annotated(lines: list[str], origins: list[_Origin]) -> Iterator[str]:
    starts = [index for index, line in enumerate(lines) if BLOCK_START.match(line)]
    yield from (line for line in lines[: min(starts, default=None)] if not _DEBUG_LINE.match(line))
    latest_by_depth, origin = {0: block_name(None)}, None
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        if lines[start].startswith("; %bb.0:"):
            latest_by_depth, origin = {0: block_name(None)}, None
        depth = loop_depth(lines[start:end])
        votes, body = Counter[str](), []
        for line in lines[start + 1 : end]:
            if found := _LINE.match(line):
                number = int(found[1]) - _FIRST_LINE
                origin = origins[number] if 0 <= number < len(origins) else None
            elif origin and _INSTRUCTION.match(line):
                # What has been hoisted out of a loop does not run as often as the loop does.
                if origin.loop_depth <= depth:
                    votes[origin.block] += 1 + (origin.loop_depth == depth) * len(lines)
                body.append(f"{line:<56} ; at {origin.place}" if origin.place else line)
            elif not _DEBUG_LINE.match(line):
                body.append(line)
        if votes:
            latest_by_depth[depth] = votes.most_common(1)[0][0]
        name = latest_by_depth[max(each for each in latest_by_depth if each <= depth)]
        yield from (lines[start], f"{BLOCK_MARK}{name}", *body)
