"""Counts some workgroups of one launch, and scales their counts to the whole grid."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Protocol

from ...targets.chips import Chip
from ...targets.listing_blocks import MachineBlock, MachineCode
from .counter_state import SiteKey, Tally, TraceCounts

# An event is a block or an access of one thread, and takes about 20 ns and 24 bytes.
LAUNCH_EVENTS = 1_500_000
_EVENTS_WITHOUT_SKIPPING, _MOST_EVENTS = 400_000, 24_000_000
_SAMPLED_WORKGROUPS, _WHOLE_GRID = 24, 64
_WAITING_WORKGROUPS, _MOST_RESIDENT_WORKGROUPS = 8, 8192
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
_INSTRUCTIONS = ("vector", "quarter_rate", "scalar", "mfma", "memory", "lds", "scratch")
_NARROW_BYTES, _FEW_ACCESSES, _MANY_ROUNDS = 4, 2, 8
ByLine = dict[str, Tally]


class Runs(Protocol):
    found: TraceCounts
    is_too_long: bool

    def run(self, workgroups: Sequence[int], counted: int, limit: int, skips: bool, /) -> bool: ...


def run_workgroups(runs: Runs, count: int, event_budget: int) -> str:
    """Gives the reason if they cannot be counted."""
    skips_rounds = False
    for number in _spread(count):
        if runs.found.workgroups and runs.found.events > event_budget:
            break
        if not skips_rounds and runs.run([number], 1, _EVENTS_WITHOUT_SKIPPING, False):
            continue
        skips_rounds = True
        if not runs.run([number], 1, _MOST_EVENTS, True):
            return _run_with_partners(runs, count)
    return ""


def _run_with_partners(runs: Runs, count: int) -> str:
    """A workgroup may wait for those before it, as in a scan, or for all, as at a grid barrier."""
    runs.found = TraceCounts()
    for needed in (min(count, _WAITING_WORKGROUPS), count):
        if runs.is_too_long or needed > _MOST_RESIDENT_WORKGROUPS:
            break
        if runs.run(range(needed), _WAITING_WORKGROUPS, _MOST_EVENTS, True):
            return ""
    if runs.is_too_long:
        return "one workgroup does too much, in loops whose rounds cannot be skipped"
    return "its workgroups do not finish without the values of the work before them"


def _spread(count: int) -> Iterator[int]:
    """However early it is cut off, it covers the grid evenly, and along each of its axes."""
    stride = max(round(count * _GOLDEN_RATIO), 1)
    while math.gcd(stride, count) > 1:
        stride += 1
    for index in range(count if count <= _WHOLE_GRID else _SAMPLED_WORKGROUPS):
        yield (count * 3 // 7 + index * stride) % count


def counts_by_line(
    found: TraceCounts, code: MachineCode, chip: Chip, count: int, buffers_bytes: list[int]
) -> ByLine:
    """Of all `count` workgroups."""
    lines: ByLine = defaultdict(lambda: Tally(float))
    scale = count / max(found.workgroups, 1)
    waves = max(
        (found.blocks[key]["waves"] for key in code.entries & found.blocks.keys()), default=0
    )
    for key, runs in sorted(found.blocks.items()):
        if block := code.blocks.get(key):
            _add_instructions(lines, block, runs, chip, runs["waves"] >= _MANY_ROUNDS * waves)
    sites = sorted(found.sites.items())
    for site, tally in sites:
        _add_accesses(lines[site.place], site, tally, chip)
    for buffer, byte_count in enumerate(buffers_bytes):
        for is_load in (True, False):
            own = [(s, t) for s, t in sites if s.buffer == buffer and (s.kind == "load") == is_load]
            _add_traffic(lines, own, chip, byte_count, scale)
    for tally in lines.values():
        tally.update({name: scale * value for name, value in tally.items()})
    return lines


def _add_instructions(
    lines: ByLine, block: MachineBlock, runs: Tally, chip: Chip, is_in_a_loop: bool
) -> None:
    waves, lanes = runs["waves"], runs["lanes"]
    totals = Counter[str]()
    for (name, _), count in block.counts.items():
        totals[name] += count
    waits = totals["memory_waits"]
    for (name, place), count in block.counts.items():
        line = lines[place]
        if name in _INSTRUCTIONS:
            line[f"{name}_instructions"] += count * waves
            line["serial_instructions"] += count * runs["in_busiest_wave"]
        elif name == "multiply_adds":
            line[name] += count * lanes
        elif name == "multiplies":
            # The compiler may keep a product apart from its sum, so as to pack two products.
            line["multiply_adds"] += count * lanes * min(totals["adds"] / totals[name], 1)
        else:
            line[name] += count * waves
        if name in ("memory_waits", "lds_waits", "barriers"):
            line[f"serial_{name}"] += count * runs["in_busiest_wave"]
        if name in _INSTRUCTIONS and name != "scalar":
            for prefix in ("",) if block.is_of_a_library else ("", "own_"):
                line[f"{prefix}lane_slots"] += count * waves * chip.lanes
                line[f"{prefix}idle_lane_slots"] += count * max(waves * chip.lanes - lanes, 0)
        if name == "loads" and is_in_a_loop and 0 < block.accesses["load"] <= _FEW_ACCESSES * waits:
            line["lone_loads"] += count * waves


def _add_accesses(line: Tally, site: SiteKey, tally: Tally, chip: Chip) -> None:
    if site.buffer < 0:
        line["lds_cycles"] += tally["lines"]
        line["lds_conflict_cycles"] += tally["lines"] - tally["fewest_lines"]
        line["lds_atomics"] += tally["atomics"]
        return
    line["bytes_read" if site.kind == "load" else "bytes_written"] += tally["asked_bytes"]
    line["accesses"] += tally["instructions"]
    line["cache_lines"] += tally["lines"]
    line["fewest_cache_lines"] += tally["fewest_lines"]
    line["l2_bytes"] += tally["l2_lines"] * chip.line_bytes
    line["atomics"] += tally["atomics"]
    if site.kind == "load":
        line["loads_that_miss"] += tally["instructions_that_miss"]
        is_narrow = tally["asked_bytes"] <= _NARROW_BYTES * chip.lanes * tally["instructions"]
        # Lanes that read one address, or addresses far apart, would gain nothing by vectors.
        is_dense = tally["lines"] * chip.line_bytes <= 4 * tally["asked_bytes"]
        is_new = 4 * tally["l2_lines"] * chip.line_bytes >= tally["asked_bytes"]
        line["narrow_bytes"] += tally["asked_bytes"] * (is_narrow and is_dense and is_new)


def _add_traffic(
    lines: ByLine,
    sites: list[tuple[SiteKey, Tally]],
    chip: Chip,
    buffer_bytes: int,
    scale: float,
) -> None:
    """Of one buffer, one way. What several workgroups share is taken to be fetched only once."""
    new_bytes = chip.line_bytes * sum(tally["new_lines"] for _, tally in sites)
    asked_bytes = sum(tally["asked_bytes"] for _, tally in sites)
    if not new_bytes:
        return
    # The share of the buffer that falls to the workgroups that were counted.
    most_bytes = max(buffer_bytes, chip.line_bytes) / scale
    distinct_bytes, fetched_bytes = min(new_bytes, most_bytes), Tally(float)
    for site, tally in sites:
        fetched_lines = tally["new_lines"] + tally["evicted_lines"]
        fetched_bytes[str(site.block)] += chip.line_bytes * fetched_lines
    # A second loop over the same lines finds them new, if it runs rounds that the first skipped.
    has_passes = any(tally["evicted_lines"] for _, tally in sites)
    own_share = min(most_bytes / (max(fetched_bytes.values()) if has_passes else new_bytes), 1)
    for site, tally in sites:
        line, fetched_lines = lines[site.place], tally["new_lines"] + tally["evicted_lines"]
        line["memory_bytes"] += fetched_lines * chip.line_bytes * own_share
        line["contended_atomics"] += tally["atomics"] / (scale * distinct_bytes / chip.line_bytes)
        if site.kind == "load":
            again_share = max(1 - distinct_bytes / asked_bytes, 0)
            line["bytes_read_again"] += tally["asked_bytes"] * again_share
