"""A time on a card, estimated from counts. docs/cost.md has the model."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from ...targets.cards import peak_tflops
from ...targets.chips import Chip

Entry = Mapping[str, Any]
"""One of the `kernels` or the `operators` of a row's `cost`."""
_QUARTER_RATE_EXTRA = 3
# One SIMD's matrix core is a quarter of its compute unit's.
_MFMA_SERIAL_FACTOR = 4


def estimated_ms(cost: Entry, chip: Chip) -> float:
    """Of one call, whose steps are taken to run one after another."""
    kernels = sum(kernel_ms(kernel, chip) for kernel in cost["kernels"])
    return kernels + sum(operator_ms(operator, chip) for operator in cost["operators"])


def kernel_ms(kernel: Entry, chip: Chip) -> float:
    """Its limits overlap, but not perfectly, so two equal ones take longer than either."""
    overlap = chip.rates.overlap
    busy_ms: float = sum(ms**overlap for ms in limits_ms(kernel, chip).values()) ** (1 / overlap)
    return busy_ms + int(kernel["launches"]) * chip.rates.launch_us / 1000


def limits_ms(kernel: Entry, chip: Chip) -> dict[str, float]:
    """How long each part of the card would take, if the others took no time."""
    rates, counts = chip.rates, defaultdict[str, float](float, kernel)
    workgroups = math.prod(kernel["grid"])
    on_busiest_unit = math.ceil(workgroups / chip.compute_units)
    cycles_per_ms = chip.clock_ghz * 1e6
    mfma_cycles = sum(
        flops / peak_tflops(chip.tflops, precision) / 1e9 * cycles_per_ms * chip.compute_units
        for precision, flops in kernel["mfma_flops"].items()
    )
    vector = (
        counts["vector_instructions"] + _QUARTER_RATE_EXTRA * counts["quarter_rate_instructions"]
    )
    # Each lane has its own word of scratch memory, beside that of the next lane.
    scratch_bytes = counts["scratch_instructions"] * 4 * chip.lanes
    lines = counts["cache_lines"] + scratch_bytes / chip.line_bytes
    accesses = counts["memory_instructions"] + counts["scratch_instructions"]
    of_all_units = {
        "vector": vector * rates.vector_cycles,
        "scalar": counts["scalar_instructions"] * rates.scalar_cycles,
        "mfma": mfma_cycles / rates.mfma_share,
        "lds": max(counts["lds_cycles"], counts["lds_instructions"] * chip.lanes / 32)
        * rates.lds_cycles,
        "l1": accesses * rates.access_cycles + lines * rates.line_cycles,
        "l2": (counts["l2_bytes"] + scratch_bytes) / rates.l2_bytes_per_cycle
        + counts["atomics"] * rates.atomic_cycles,
    }
    cycles = {name: total * on_busiest_unit / workgroups for name, total in of_all_units.items()}
    rounds = math.ceil(on_busiest_unit / kernel["workgroups_per_unit"])
    cycles["latency"] = rounds * _serial_cycles(counts, mfma_cycles, chip) / workgroups
    cycles["atomics"] = counts["contended_atomics"] * rates.contended_atomic_cycles
    cycles["dispatch"] = workgroups * counts["launches"] * rates.dispatch_cycles
    memory_ms = counts["memory_bytes"] / (chip.memory_tb_per_s * rates.memory_share) / 1e9
    return {"memory": memory_ms} | {name: each / cycles_per_ms for name, each in cycles.items()}


def _serial_cycles(counts: Mapping[str, float], mfma_cycles: float, chip: Chip) -> float:
    """Those of each workgroup's busiest wave, if it had its compute unit to itself."""
    rates, waits = chip.rates, counts["serial_memory_waits"]
    missing_share = min(counts["loads_that_miss"] / max(counts["memory_waits"], 1), 1)
    read_share = counts["bytes_read"] / max(counts["bytes_asked"], 1)
    far_lines = read_share * counts["memory_bytes"] / chip.line_bytes
    far_share = min(far_lines / max(counts["loads_that_miss"], 1), 1)
    miss_cycles = rates.l2_wait_cycles + far_share * rates.memory_wait_cycles
    # The wave's own lines and conflicts are served one after another.
    own_share = counts["serial_instructions"] / max(counts["instructions"], 1)
    queued = counts["cache_lines"] * rates.line_cycles + counts["lds_cycles"] * rates.lds_cycles
    return (
        counts["serial_instructions"] * rates.issue_cycles
        + waits * (rates.hit_wait_cycles + missing_share * miss_cycles)
        + counts["serial_lds_waits"] * rates.lds_wait_cycles
        + counts["serial_barriers"] * rates.barrier_cycles
        + own_share * (queued + _MFMA_SERIAL_FACTOR * mfma_cycles)
    )


def operator_ms(operator: Entry, chip: Chip) -> float:
    """A roofline, of which a vendor's library reaches a fixed share."""
    rates = chip.rates
    share = {
        "product": rates.product_share,
        "convolution": rates.convolution_share,
        "attention": rates.attention_share,
    }.get(operator["kind"], 1)
    arithmetic_ms = operator["flops"] / (peak_tflops(chip.tflops, operator["precision"]) * share)
    memory_ms = operator["bytes"] / (chip.memory_tb_per_s * rates.operator_memory_share)
    return float(max(arithmetic_ms, memory_ms) / 1e9 + operator["calls"] * rates.launch_us / 1000)
