"""Counts some programs of a Triton launch, in the interpreter.

The interpreter shows a tile's addresses, but not which lane has which. Triton deals them out so
that they are coalesced, so a tile is taken to cost the cache lines that it covers. How often a
block of the assembly runs is told from how often its lines of the source did.
"""

import re
import statistics
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from types import FrameType
from typing import Any

import numpy
from triton.runtime.interpreter import interpreter_builder

from ...targets.chips import Chip
from ...targets.listing_blocks import (
    BLOCK_MARK,
    BLOCK_START,
    block_key,
    block_name,
    loop_depth,
    without_debugging,
)
from ..sanitizer import Sanitizer
from .counter_state import SiteKey, Tally, TraceCounts
from .footprints import Footprints
from .sparse_buffers import SparseBuffer

_PROGRAM_WORK, _WORK_PER_EVENT = 16e9, 400
_OWN_FILE = r"kernel\d+\.py"
_OWN_PLACE = re.compile(rf"\b({_OWN_FILE}:[1-9]\d*):")
# By the interpreter's method: the kind of access, and the positions of its pointers and its mask.
_ACCESSES = {
    "create_masked_load": ("load", 0, 1),
    "create_masked_store": ("store", 0, 2),
    "create_atomic_rmw": ("atomic", 1, 3),
}


@dataclass(frozen=True)
class _TritonBlock:
    key: int
    is_in_a_loop: bool
    instructions: list[tuple[str, str]]
    """The name of each, and its place."""


class TritonRuns:
    def __init__(
        self,
        sanitizer: Sanitizer,
        buffers: list[SparseBuffer],
        launch: Callable[[], Any],
        chip: Chip,
    ) -> None:
        self.found = TraceCounts()
        self.is_too_long = False
        self.compiled: Any = None
        self.sources: dict[str, str] = {}
        self._sanitizer, self._buffers, self._launch, self._chip = sanitizer, buffers, launch, chip
        self._footprints = Footprints(sanitizer, buffers, self._traced_launch)
        self._line_runs = Counter[str]()
        self._place = ""
        self._touched: dict[tuple[int, bool], set[int]] = {}

    def run(self, workgroups: Sequence[int], counted: int, event_limit: int, skips: bool) -> bool:
        """As `CountingRuns.run`, for one program. No round of a loop is ever skipped."""
        if not self.is_too_long:
            self._touched.clear()
            self._sanitizer.sample.memory_bytes = 0
            run = self._footprints.run(workgroups[:1], (0, _PROGRAM_WORK), counts_reads=False)
            self.found.events += run.work // _WORK_PER_EVENT
            self.found.workgroups += 1
            self.is_too_long = self._footprints.is_abandoned
        return not self.is_too_long

    def finish(self, on_the_card: int) -> None:
        """Each program shares the last level of cache with so many."""
        share_bytes = (self._chip.last_cache_mib << 20) / on_the_card
        if sum(map(len, self._touched.values())) * self._chip.line_bytes > share_bytes:
            for tally in self.found.sites.values():
                tally["evicted_lines"] = tally["lines"] - tally["new_lines"]

    def listing(self) -> str:
        """It also notes how often each of its blocks has run."""
        name, waves = self.compiled.metadata.name, self.compiled.metadata.num_warps
        lines, place = without_debugging(self.compiled.asm["amdgcn"]).split("\n"), ""
        starts = [index for index, line in enumerate(lines) if BLOCK_START.match(line)]
        listing, blocks = lines[: starts[0]], list[_TritonBlock]()
        for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
            label = block_name(None if start == starts[0] else str(start))
            blocks.append(
                _TritonBlock(block_key(name, label), loop_depth(lines[start:end]) > 0, [])
            )
            listing += [lines[start], f"{BLOCK_MARK}{label}"]
            for line in lines[start + 1 : end]:
                if line.startswith("\t.loc"):
                    place = next(iter(_OWN_PLACE.findall(line)), "")
                elif place and (found := re.match(r"\t([a-z]\w+)", line)):
                    listing.append(f"{line:<56} ; at {place}")
                    blocks[-1].instructions.append((found[1], place))
                else:
                    listing.append(line)
        for block, count in self._runs_of(blocks):
            counts = {"waves": waves * count, "in_busiest_wave": count}
            counts["lanes"] = self._chip.lanes * counts["waves"]
            self.found.blocks[block.key] = Tally(float, counts)
        return "\n".join(listing)

    def _runs_of(self, blocks: list[_TritonBlock]) -> Iterator[tuple[_TritonBlock, float]]:
        programs = self.found.workgroups
        outside = Counter(each for b in blocks if not b.is_in_a_loop for each in b.instructions)
        for is_loop, neighbours in groupby(blocks, lambda block: block.is_in_a_loop):
            group = list(neighbours)
            inside = Counter(each for block in group for each in block.instructions)
            # A pipelined loop has its first loads and its last products outside it.
            marks = [each for each in inside if "mfma" in each[0]]
            marks = marks or [each for each in inside if re.match("(global|buffer)_load", each[0])]
            peeled = sum(outside[mark] for mark in marks) // max(
                sum(map(inside.__getitem__, marks)), 1
            )
            for block in group:
                runs = statistics.median([self._line_runs[p] for _, p in block.instructions] or [0])
                count = max(runs - peeled * programs, 0) if is_loop else min(runs, programs)
                yield block, programs if block is blocks[0] else count

    def _traced_launch(self) -> None:
        with self._watching():
            self.compiled = self._launch()

    @contextmanager
    def _watching(self) -> Iterator[None]:
        originals = {name: getattr(interpreter_builder, name) for name in _ACCESSES}
        for name, original in originals.items():
            setattr(interpreter_builder, name, partial(self._access, original, *_ACCESSES[name]))
        sys.settrace(self._enter)
        try:
            yield
        finally:
            sys.settrace(None)
            for name, original in originals.items():
                setattr(interpreter_builder, name, original)

    def _enter(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        path = frame.f_code.co_filename
        if not re.fullmatch(_OWN_FILE, name := path.rpartition("/")[2]):
            return None
        if name not in self.sources:
            self.sources[name] = Path(path).read_text()
        # A statement of several lines comes back to its first, by an instruction further on.
        first_instructions: dict[int, int] = {}

        def step(frame: FrameType, event: str, _argument: Any) -> Any:
            if event == "line":
                self._place = f"{name}:{frame.f_lineno}"
                first = first_instructions.setdefault(frame.f_lineno, frame.f_lasti)
                self._line_runs[self._place] += first == frame.f_lasti or frame.f_lasti < first
            return step

        return step

    def _access(
        self, original: Any, kind: str, pointers_at: int, mask_at: int, *given: Any, **named: Any
    ) -> Any:
        pointers, line_bytes = given[pointers_at], self._chip.line_bytes
        addresses = pointers.data[given[mask_at].data.astype(bool)]
        element_bytes = max(pointers.get_element_ty().primitive_bitwidth // 8, 1)
        for index, buffer in enumerate(self._buffers):
            offsets = addresses - numpy.uint64(buffer.memory.data_ptr())
            if not len(offsets := offsets[offsets < buffer.memory.nbytes]):
                continue
            lines = set(numpy.unique(offsets // line_bytes).tolist())
            touched = self._touched.setdefault((index, kind == "load"), set())
            # Each line stands for a block, so that two loops over a buffer are two passes.
            site = SiteKey(self._place, block_key("", self._place), kind, index)
            tally = self.found.sites.setdefault(site, Tally(float))
            fewest_lines = -(-len(numpy.unique(offsets)) * element_bytes // line_bytes)
            # As if each lane had the widest access that the tile's layout could allow.
            width = 16 // element_bytes if len(lines) <= 2 * fewest_lines else 1
            instructions = -(-len(offsets) // (self._chip.lanes * width))
            counts = {"asked_bytes": len(offsets) * element_bytes, "fewest_lines": fewest_lines}
            counts |= dict.fromkeys(("lines", "l2_lines"), len(lines))
            counts |= dict.fromkeys(("instructions", "instructions_that_miss"), instructions)
            counts |= {
                "new_lines": len(lines - touched),
                "atomics": len(offsets) * (kind == "atomic"),
            }
            for name, count in counts.items():
                tally[name] += count
            touched |= lines
        return original(*given, **named)
