"""A few lines on what limits a kernel, for a person or an agent to act on."""

from collections.abc import Iterator
from typing import Any

from ...results import MeasuredBy, Result
from .waste_advice import advice_on_cost, kernel_label

_MOST_LINES = 6
# Even a plain copy reaches only 56 to 78% of an MI350X's published bandwidth.
_NEAR_THE_LIMIT = 0.6
_ONE_LAUNCH_MS, _FEW_LAUNCHES = 0.005, 4
_FEW_WAVES_PER_SIMD = 2
_MANY_LAUNCHES = 10
_MUCH_OF_THE_TIME = 0.2


def advice_for(result: Result) -> list[str]:
    """The most telling first. It reads only the row, so a stored row gives the same."""
    lines = [*_on_roofline(result), *_on_timing(result), *_on_profile(result)]
    lines += advice_on_cost(result.cost) if result.cost else []
    for kernel in [] if result.estimated_ms else result.kernels:
        lines += _on_resources(kernel)
    for kernel in result.profile or []:
        lines += _on_counters(kernel, result)
    return list(dict.fromkeys(lines))[:_MOST_LINES]


def _on_roofline(result: Result) -> Iterator[str]:
    if not (roofline := result.roofline):
        return
    floor_ms, share, is_memory = (
        roofline["floor_ms"],
        roofline["share"],
        roofline["bound"] == "memory",
    )
    work = (
        _amount(roofline["bytes"], "B", 1) if is_memory else _amount(roofline["flops"], "FLOP", 2)
    )
    least = f"at least {floor_ms:.3g} ms" if floor_ms >= 0.001 else "under a microsecond"
    facts = f"{roofline['bound'].capitalize()} binds: {work} take {least} ({roofline['ceilings']})"
    facts += "." if share is None else f", and it runs at {share:.0%} of that rate."
    time_ms = result.estimated_ms or result.timed("candidate_ms") or 0
    if floor_ms < _ONE_LAUNCH_MS and time_ms < _FEW_LAUNCHES * _ONE_LAUNCH_MS:
        yield f"{facts} That is less than a launch costs, so launch as few kernels as possible."
    elif share is not None and share >= _NEAR_THE_LIMIT:
        yield f"{facts} Little is left to gain without doing less work."
    elif estimated_ms := result.estimated_ms:
        # What to do about it follows from the counts.
        yield f"{facts} It is estimated at {estimated_ms:.3g} ms."
    elif is_memory:
        yield f"{facts} Read each input once, 16 bytes a lane, and store no intermediate."
    else:
        yield f"{facts} Reuse operands from LDS and registers."


def _amount(count: int, unit: str, decimals: int) -> str:
    prefixes = {"G": 1e9} if unit == "FLOP" else {}
    for prefix, size in (prefixes | {"M": 1e6, "k": 1e3}).items():
        if count >= size:
            return f"{count / size:,.{decimals}f} {prefix}{unit}"
    return f"{count} {unit}"


def _on_timing(result: Result) -> Iterator[str]:
    if result.measured_by == MeasuredBy.OUTSIDE:
        yield (
            "It could not be replayed, so its time includes copying its inputs and outputs. Keep "
            "values on the card, and call libraries through PyTorch."
        )


def _on_profile(result: Result) -> Iterator[str]:
    timed = [kernel for kernel in result.profile or [] if kernel.get("ms")]
    if len(timed) > 1:
        share = timed[0]["ms"] / sum(kernel["ms"] for kernel in timed)
        yield f"{kernel_label(timed[0])} takes {share:.0%} of the time on the card. Start there."
    if (launches := sum(kernel["launches"] for kernel in timed)) >= _MANY_LAUNCHES:
        yield f"A call makes {launches} launches. Fuse those that pass data to each other."


def _on_resources(kernel: dict[str, Any]) -> Iterator[str]:
    if spills := kernel.get("vgpr_spills"):
        yield f"{kernel_label(kernel)} spills {spills} VGPRs. Use smaller tiles, or unroll less."
    elif scratch_bytes := kernel.get("scratch_bytes_per_lane"):
        yield (
            f"{kernel_label(kernel)} keeps {scratch_bytes} bytes a lane in scratch memory. "
            "Index local arrays by constants, so that they stay in registers."
        )
    if 0 < (waves := kernel.get("waves_per_simd", 0)) <= _FEW_WAVES_PER_SIMD:
        yield (
            f"{kernel_label(kernel)} fits {waves} waves on a SIMD, with {kernel.get('vgprs')} "
            f"VGPRs and {kernel['lds_bytes']} bytes of LDS. Use less of either, to hide memory's "
            "latency."
        )


def _on_counters(kernel: dict[str, Any], result: Result) -> Iterator[str]:
    counters = kernel.get("counters") or {}
    busy_cycles = counters.get("SQ_BUSY_CYCLES")
    if busy_cycles and counters.get("SQ_LDS_BANK_CONFLICT", 0) > _MUCH_OF_THE_TIME * busy_cycles:
        yield f"{kernel_label(kernel)} often stalls on LDS bank conflicts. Pad or swizzle its rows."
    is_arithmetic = result.roofline and result.roofline["bound"] == "arithmetic"
    if is_arithmetic and counters.get("SQ_INSTS_MFMA") == 0:
        yield f"{kernel_label(kernel)} runs no MFMA instruction."
