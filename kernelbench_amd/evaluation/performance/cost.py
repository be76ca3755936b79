"""The `cost` of a row: the counts of one call, its wastes, and an estimate of its time."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from ...files.text import one_line, shorten
from ...runtime.cost_protocol import KernelCounts, PlanCounts
from ...targets.chips import SIMDS_PER_UNIT, Chip
from .estimate import estimated_ms, kernel_ms, limits_ms, operator_ms
from .wastes import wastes_of

_COUNTS = (
    *("bytes_read", "bytes_written", "accesses", "cache_lines", "fewest_cache_lines"),
    *("l2_bytes", "memory_bytes", "loads_that_miss"),
    *("lds_cycles", "lds_conflict_cycles", "atomics", "lds_atomics", "contended_atomics"),
    *("vector_instructions", "quarter_rate_instructions", "scalar_instructions"),
    *("mfma_instructions", "memory_instructions", "lds_instructions", "scratch_instructions"),
    *("multiply_adds", "barriers", "memory_waits"),
    *("serial_instructions", "serial_memory_waits", "serial_lds_waits", "serial_barriers"),
)
_MOST_NOTES = 10


def cost_of(
    counts: PlanCounts, chip: Chip, product_flops: int, located: Callable[[str], str]
) -> dict[str, Any]:
    """`located` turns a place in a compiled source into one in the submitted files."""
    kernels = [_kernel_entry(kernel, chip, product_flops, located) for kernel in counts.kernels]
    operators = [asdict(operator) for operator in counts.operators]
    for operator in operators:
        operator["estimated_ms"] = _rounded(operator_ms(operator, chip))
    steps = {"kernels": _slowest_first(kernels), "operators": _slowest_first(operators)}
    return {
        "card": chip.name,
        "estimated_ms": None if counts.not_counted else _rounded(estimated_ms(steps, chip)),
        **steps,
        "not_counted": [shorten(one_line(why), 400) for why in counts.not_counted[:_MOST_NOTES]],
        "doubts": [shorten(one_line(doubt), 400) for doubt in counts.doubts[:_MOST_NOTES]],
    }


def _kernel_entry(
    kernel: KernelCounts, chip: Chip, product_flops: int, located: Callable[[str], str]
) -> dict[str, Any]:
    counts, workgroups = defaultdict[str, float](float, kernel.counts), math.prod(kernel.grid)
    counts["vector_instructions"] += counts["quarter_rate_instructions"]
    fitting = chip.workgroups_that_fit(kernel.workgroup_size, kernel.vgprs, kernel.lds_bytes)
    limit = min(fitting, key=fitting.__getitem__)
    waves = chip.waves_in(kernel.workgroup_size)
    kinds = ("vector", "scalar", "mfma", "memory", "lds", "scratch")
    entry: dict[str, Any] = {
        **{name: value for name, value in vars(kernel).items() if name not in ("counts", "lines")},
        "waves": waves * workgroups * kernel.launches,
        "workgroups_per_unit": fitting[limit],
        "waves_per_simd": fitting[limit] * waves / SIMDS_PER_UNIT,
        "occupancy_limit": limit,
        "card_fill": _rounded(min(workgroups / chip.compute_units, 1)),
        "bytes_asked": round(counts["bytes_read"] + counts["bytes_written"]),
        "instructions": round(sum(counts[f"{kind}_instructions"] for kind in kinds)),
        **{name: round(counts[name]) for name in _COUNTS},
        "mfma_flops": {
            name.removeprefix("flops "): round(count)
            for name, count in sorted(counts.items())
            if name.startswith("flops ")
        },
        "divergence": round(counts["idle_lane_slots"] / max(counts["lane_slots"], 1), 4),
    }
    limits = limits_ms(entry, chip)
    wastes = wastes_of(entry, kernel.lines, chip, product_flops)
    for waste in wastes:
        waste["line"] = waste["line"] and one_line(located(waste["line"]))
        waste["saving_ms"] = _rounded(waste["saving_ms"])
    return entry | {
        "estimated_ms": _rounded(kernel_ms(entry, chip)),
        "bound": max(limits, key=limits.__getitem__),
        "wastes": wastes,
    }


def _slowest_first(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(entries, key=lambda entry: -entry["estimated_ms"])


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
