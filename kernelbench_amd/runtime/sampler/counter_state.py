"""Runs chosen workgroups of one launch while the emulator counts. It mirrors counting.h."""

import ctypes
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int32, c_uint8, c_uint32, c_uint64
from dataclasses import dataclass, field

from ...targets.chips import Chip
from ...targets.listing_blocks import ACCESS_KINDS, MachineCode
from ..sanitizer import Sanitizer
from .footprints import Footprints
from .sparse_buffers import SparseBuffer

Tally = defaultdict[str, float]
_KINDS = (*ACCESS_KINDS, "atomic", "lds_atomic")
_BLOCK_COUNTS = ("waves", "lanes", "in_busiest_wave")
_SITE_COUNTS = (
    *("instructions", "asked_bytes", "lines", "fewest_lines"),
    *("l2_lines", "new_lines", "evicted_lines", "instructions_that_miss", "atomics"),
)
# In the emulator's units of work. The limit on events comes first, unless few blocks do much.
_MOST_WORK = 16e9


class _CountedBuffer(ctypes.Structure):
    _fields_ = (("address", ctypes.c_void_p), ("bytes", c_uint64), ("period_bytes", c_uint64))


class _BlockAccesses(ctypes.Structure):
    _fields_ = (("block", c_uint32), ("count", c_uint32 * 4), ("widest_bytes", c_uint32 * 4))


class _BankRule(ctypes.Structure):
    _fields_ = (("banks", c_uint32), ("phase_of_lane", c_uint8 * 64))


class _BlockCount(ctypes.Structure):
    _fields_ = (("block", c_uint32), *((name, c_double) for name in _BLOCK_COUNTS))


class _SiteCount(ctypes.Structure):
    _fields_ = (
        *(("place", c_char_p), ("block", c_uint32), ("kind", c_uint32), ("buffer", c_int32)),
        *((name, c_double) for name in _SITE_COUNTS),
    )


class _Counter(ctypes.Structure):
    _fields_ = (
        *(("buffers", POINTER(_CountedBuffer)), ("buffer_count", c_uint64)),
        *(("merges", POINTER(_BlockAccesses)), ("merge_count", c_uint64)),
        *(("lanes", c_uint32), ("line_bytes", c_uint32)),
        *(("first_cache_lines", c_double), ("last_cache_lines", c_double)),
        ("bank_rules", _BankRule * 3 * 2),
        *(("event_limit", c_uint64), ("skips_rounds", c_bool), ("workgroup_limit", c_uint64)),
        *(("events", c_uint64), ("workgroups", c_uint64), ("has_skipped", c_bool)),
        *(("blocks", POINTER(_BlockCount)), ("block_count", c_uint64)),
        *(("sites", POINTER(_SiteCount)), ("site_count", c_uint64)),
    )


@dataclass(frozen=True, order=True)
class SiteKey:
    place: str
    block: int
    kind: str
    buffer: int
    """Its index among those of the launch. -1 stands for LDS."""


@dataclass
class TraceCounts:
    """Sums over the workgroups that have been counted."""

    workgroups: int = 0
    events: int = 0
    has_skipped: bool = False
    blocks: dict[int, Tally] = field(default_factory=dict)
    sites: dict[SiteKey, Tally] = field(default_factory=dict)


class CountingRuns:
    def __init__(
        self,
        sanitizer: Sanitizer,
        buffers: list[SparseBuffer],
        periods_bytes: list[int],
        launch: Callable[[], None],
    ) -> None:
        self.found = TraceCounts()
        self.footprints = Footprints(sanitizer, buffers, launch)
        self._emulator = sanitizer.emulator
        self._sample = sanitizer.sample
        self._is_counting = c_bool.in_dll(self._emulator, "kb_is_counting")
        self._state = _Counter.in_dll(self._emulator, "kb_counter")
        spans = [
            _CountedBuffer(buffer.memory.data_ptr(), buffer.memory.nbytes, period_bytes)
            for buffer, period_bytes in zip(buffers, periods_bytes, strict=True)
        ]
        self._state.buffers = (_CountedBuffer * len(spans))(*spans)
        self._state.buffer_count = len(spans)
        self.is_too_long = False
        """Whether the latest run was ended by its limit on events."""

    def describe(self, chip: Chip, code: MachineCode, on_a_unit: int, on_the_card: int) -> None:
        """The last two are the workgroups that run at once, and so share the caches."""
        state, merges = self._state, []
        for key, block in sorted(code.blocks.items()):
            figures = (block.accesses, block.widest_bytes)
            merges += [_BlockAccesses(key, *map(_by_kind, figures))] * bool(block.accesses)
        state.merges, state.merge_count = (_BlockAccesses * len(merges))(*merges), len(merges)
        state.lanes, state.line_bytes = chip.lanes, chip.line_bytes
        state.first_cache_lines = (chip.first_cache_kib << 10) / chip.line_bytes / on_a_unit
        state.last_cache_lines = (chip.last_cache_mib << 20) / chip.line_bytes / on_the_card
        for side, rules in zip(state.bank_rules, (chip.lds_reads, chip.lds_writes), strict=True):
            for width, (banks, phases) in enumerate(rules):
                side[width] = _BankRule(banks, tuple(map(int, phases)))

    def run(
        self, workgroups: Sequence[int], counted: int, event_limit: int, skips_rounds: bool
    ) -> bool:
        """Whether they all finished. Only then are the first `counted` of them added to `found`."""
        state = self._state
        state.event_limit, state.skips_rounds = event_limit, skips_rounds
        state.workgroup_limit, state.events, state.has_skipped = counted, 0, False
        self._is_counting.value, self._sample.memory_bytes = True, 0
        try:
            run = self.footprints.run(workgroups, (_MOST_WORK, _MOST_WORK), counts_reads=False)
        finally:
            self._is_counting.value = False
        has_finished = bool(self._sample.has_finished) and run.workgroups == len(workgroups)
        self._emulator.kb_finish_counting(has_finished)
        self.is_too_long = state.events > event_limit
        self.found.events += state.events
        self.found.workgroups += state.workgroups
        self.found.has_skipped |= state.has_skipped
        for block in state.blocks[: state.block_count]:
            _add(self.found.blocks.setdefault(block.block, Tally(float)), block, _BLOCK_COUNTS)
        for site in state.sites[: state.site_count]:
            place = site.place.decode(errors="replace")
            key = SiteKey(place, site.block, _KINDS[site.kind], site.buffer)
            _add(self.found.sites.setdefault(key, Tally(float)), site, _SITE_COUNTS)
        return has_finished


def _by_kind(figures: Counter[str]) -> tuple[int, ...]:
    return tuple(figures[kind] for kind in ACCESS_KINDS)


def _add(tally: Tally, counts: ctypes.Structure, names: Sequence[str]) -> None:
    for name in names:
        tally[name] += getattr(counts, name)
