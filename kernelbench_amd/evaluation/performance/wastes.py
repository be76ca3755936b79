"""Finds what a kernel wastes, from its counts, and the line of the source that wastes most of it.

Each waste is weighed by estimating the kernel again with counts that lack it.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...targets.chips import Chip
from .estimate import Entry, kernel_ms, limits_ms

Line = defaultdict[str, float]
_MOST_LINES_OF_A_KIND = 3
_NOTABLE_SHARE = 0.1
# A wave that reads two rows of a tile, or is not aligned, touches a few lines more than it needs.
_SCATTERED_RATIO, _SCATTERED_LINES = 2.5, 6
_MANY_READS, _FEW_PRODUCTS_PER_BYTE = 6, 4
_PRODUCTS_PER_LDS_CYCLE, _PRODUCTS_PER_BYTE_OF_A_MATRIX = 48, 4
_MUCH_DIVERGENCE, _FEW_WAVES_PER_SIMD, _MANY_ATOMICS = 0.3, 2, 1000
_IN_FLIGHT, _FEWEST_STREAMED_BYTES = 4, 1 << 16


@dataclass(frozen=True)
class _Waste:
    kind: str
    place: str
    figures: dict[str, float]
    changes: dict[str, Any] = field(default_factory=dict)
    """The kernel's counts as they would be without it."""


def wastes_of(
    kernel: Entry, lines: Mapping[str, Mapping[str, float]], chip: Chip, product_flops: int
) -> list[dict[str, Any]]:
    """The dearest first. `product_flops` are the task's, if it multiplies matrices or convolves."""
    finder = _Finder(kernel, {place: Line(float, line) for place, line in lines.items()}, chip)
    found = [*finder.in_accesses(), *finder.in_instructions(product_flops), *finder.in_the_launch()]
    whole_ms = kernel_ms(kernel, chip)
    entries = [
        {
            "kind": waste.kind,
            "line": waste.place or None,
            **{
                name: round(value, 0 if value > 100 else 3) for name, value in waste.figures.items()
            },
            "saving_ms": max(whole_ms - kernel_ms({**kernel, **waste.changes}, chip), 0),
        }
        for waste in found
    ]
    return sorted(entries, key=lambda entry: -entry["saving_ms"])


class _Finder:
    def __init__(self, kernel: Entry, lines: dict[str, Line], chip: Chip) -> None:
        self._kernel, self._lines, self._chip = kernel, lines, chip
        self._limits_ms = limits_ms(kernel, chip)

    def in_accesses(self) -> Iterator[_Waste]:
        kernel = self._kernel
        scattered = self._worst(_scattered_lines, kernel["cache_lines"])
        # What is saved by mending one of them shows only once the others are mended too.
        extra = sum(map(_scattered_lines, self._lines.values()))
        changes = self._less(cache_lines=extra)
        changes["l2_bytes"] = min(
            kernel["l2_bytes"], changes["cache_lines"] * self._chip.line_bytes
        )
        for place, line in scattered:
            counts = {name: line[name] / line["accesses"] for name in _LINE_COUNTS}
            yield _Waste("uncoalesced", place, counts, changes)
        for place, line in self._worst(
            lambda line: line["lds_conflict_cycles"], kernel["lds_cycles"]
        ):
            ways = line["lds_cycles"] / (line["lds_cycles"] - line["lds_conflict_cycles"])
            changes = self._less(lds_cycles=kernel["lds_conflict_cycles"])
            yield _Waste(
                "lds_atomics" if line["lds_atomics"] else "bank_conflicts",
                place,
                {"ways": ways},
                changes,
            )
        yield from self._in_reuse() or self._in_streaming(bool(scattered))
        if self._matters("atomics") or kernel["atomics"] >= max(kernel["accesses"], _MANY_ATOMICS):
            for place, line in self._worst(lambda line: line["atomics"], kernel["atomics"]):
                figures = {"atomics": line["atomics"], "on_one_line": line["contended_atomics"]}
                changes = self._less(
                    atomics=line["atomics"], contended_atomics=figures["on_one_line"]
                )
                yield _Waste("atomics", place, figures, changes)

    def _in_reuse(self) -> list[_Waste]:
        kernel = self._kernel
        again = sum(line["bytes_read_again"] for line in self._lines.values())
        reads = kernel["bytes_read"] / max(
            kernel["bytes_read"] - again, kernel["memory_bytes"] / 2, 1
        )
        products = kernel["multiply_adds"] + sum(kernel["mfma_flops"].values()) / 2
        is_starved = products < _FEW_PRODUCTS_PER_BYTE * kernel["bytes_read"]
        if reads >= _MANY_READS and (is_starved or self._bound() in ("l1", "l2")):
            changes = self._divided(min(reads, 16), *_OF_LOADS, "cache_lines")
            changes["l2_bytes"] = max(kernel["l2_bytes"] / min(reads, 16), kernel["memory_bytes"])
            place = self._busiest("bytes_read_again")
            return [_Waste("rereads", place, {"reads": reads}, changes)]
        useful_cycles = kernel["lds_cycles"] - kernel["lds_conflict_cycles"]
        is_fed_by_lds = useful_cycles < products < _PRODUCTS_PER_LDS_CYCLE * useful_cycles
        if is_fed_by_lds and reads >= _MANY_READS:
            changes = self._divided(4, "lds_cycles", "lds_instructions", "serial_lds_waits")
            figures = {"multiply_adds_per_cycle": products / useful_cycles}
            return [_Waste("lds_rereads", self._busiest("lds_cycles"), figures, changes)]
        return []

    def _in_streaming(self, is_scattered: bool) -> Iterator[_Waste]:
        kernel = self._kernel
        narrow_bytes = sum(line["narrow_bytes"] for line in self._lines.values())
        if narrow_bytes > kernel["bytes_read"] / 2 and not is_scattered and self._streams():
            figures = {"share": narrow_bytes / kernel["bytes_read"]}
            changes = self._divided(_IN_FLIGHT, *_OF_LOADS)
            yield _Waste("narrow_loads", self._busiest("narrow_bytes"), figures, changes)
        lone = sum(line["lone_loads"] for line in self._lines.values())
        if lone > kernel["memory_waits"] / 2 and self._matters("latency"):
            waits = kernel["serial_memory_waits"] / math.prod(kernel["grid"]) / kernel["launches"]
            changes = self._divided(_IN_FLIGHT, "serial_memory_waits")
            yield _Waste("lone_loads", self._busiest("lone_loads"), {"waits": waits}, changes)

    def in_instructions(self, product_flops: int) -> Iterator[_Waste]:
        kernel, products = self._kernel, self._kernel["multiply_adds"]
        is_dense = products >= _PRODUCTS_PER_BYTE_OF_A_MATRIX * kernel["memory_bytes"] > 0
        # An activation's polynomial is many multiply-adds too, but few beside those of a product.
        is_the_product = 2 * products >= _NOTABLE_SHARE * product_flops > 0
        if is_the_product and is_dense and not kernel["mfma_instructions"]:
            issued = products / self._chip.lanes
            changes = self._less(vector_instructions=issued) | {
                "mfma_flops": {"fp32": 2 * products}
            }
            figures = {"multiply_adds": products}
            yield _Waste("no_mfma", self._busiest("multiply_adds"), figures, changes)
        slots, idle = (sum(line[name] for line in self._lines.values()) for name in _OWN_SLOTS)
        if idle >= _MUCH_DIVERGENCE * slots > 0:
            line = self._lines[place := self._busiest("own_idle_lane_slots")]
            names = ("vector_instructions", "quarter_rate_instructions", "serial_instructions")
            changes = self._divided(1 / (1 - min(idle / slots, 0.99)), *names)
            figures = {"idle_share": line["own_idle_lane_slots"] / line["own_lane_slots"]}
            yield _Waste("divergence", place, figures, changes)
        if count := kernel["scratch_instructions"]:
            changes = self._less(scratch_instructions=count)
            place = self._busiest("scratch_instructions")
            # All the waves of the largest workgroup that it allows must fit on a compute unit.
            at_its_bound = self._chip.most_vgprs(kernel["launch_bound"])
            is_capped = (
                at_its_bound <= kernel["vgprs"] < self._chip.most_vgprs(kernel["workgroup_size"])
            )
            yield _Waste(
                "launch_bounds" if is_capped else "scratch", place, {"instructions": count}, changes
            )

    def in_the_launch(self) -> Iterator[_Waste]:
        kernel, chip = self._kernel, self._chip
        place, workgroups = self._busiest("serial_instructions"), math.prod(kernel["grid"])
        is_long = kernel_ms(kernel, chip) > 2 * kernel["launches"] * chip.rates.launch_us / 1000
        if kernel["card_fill"] < 1 and is_long:
            changes = {"grid": [workgroups * math.ceil(chip.compute_units / workgroups)]}
            yield _Waste("small_grid", place, {"workgroups": workgroups}, changes)
        is_held_back = workgroups > kernel["workgroups_per_unit"] * chip.compute_units
        if kernel["waves_per_simd"] <= _FEW_WAVES_PER_SIMD and is_held_back:
            changes = {"workgroups_per_unit": 2 * kernel["workgroups_per_unit"]}
            yield _Waste("occupancy", place, {"waves_per_simd": kernel["waves_per_simd"]}, changes)

    def _bound(self) -> str:
        return max(self._limits_ms, key=self._limits_ms.__getitem__)

    def _matters(self, limit: str) -> bool:
        return self._limits_ms[limit] >= self._limits_ms[self._bound()] / 3

    def _streams(self) -> bool:
        is_long = self._kernel["bytes_read"] >= _FEWEST_STREAMED_BYTES
        return is_long and any(map(self._matters, ("memory", "l1", "l2", "latency")))

    def _worst(self, amount: Callable[[Line], float], whole: float) -> list[tuple[str, Line]]:
        ranked = sorted(self._lines.items(), key=lambda item: -amount(item[1]))
        notable = [item for item in ranked if amount(item[1]) > _NOTABLE_SHARE * whole]
        return notable[:_MOST_LINES_OF_A_KIND]

    def _busiest(self, name: str) -> str:
        """A known line comes before what the compiler has put on none."""
        lines = self._lines
        return max(
            lines, key=lambda place: (bool(place and lines[place][name]), lines[place][name])
        )

    def _less(self, **amounts: float) -> dict[str, Any]:
        return {name: max(self._kernel[name] - amount, 0) for name, amount in amounts.items()}

    def _divided(self, factor: float, *names: str) -> dict[str, Any]:
        return {name: self._kernel[name] / factor for name in names}


_OWN_SLOTS = ("own_lane_slots", "own_idle_lane_slots")
_LINE_COUNTS = ("cache_lines", "fewest_cache_lines")
_OF_LOADS = ("memory_instructions", "memory_waits", "serial_memory_waits", "loads_that_miss")


def _scattered_lines(line: Line) -> float:
    lines, fewest = line["cache_lines"], line["fewest_cache_lines"]
    is_scattered = lines >= max(_SCATTERED_RATIO * fewest, _SCATTERED_LINES * line["accesses"])
    return (lines - fewest) * is_scattered
