"""Words for the wastes in a row's cost. Each says where, how much, and what to do."""

from collections.abc import Iterator
from typing import Any

from ...files.text import one_line, shorten
from .counters import plain_name

_WORDS = {
    "uncoalesced": (
        "is not coalesced: a wave touches {cache_lines:.3g} cache lines where "
        "{fewest_cache_lines:.3g} would do. Let neighbouring lanes use neighbouring addresses."
    ),
    "bank_conflicts": (
        "has LDS bank conflicts, which take {ways:.3g} times the cycles. Pad or swizzle its rows."
    ),
    "lds_atomics": (
        "has LDS atomics that collide, and take {ways:.3g} times the cycles. Combine values within "
        "a wave first, or spread its lanes over several copies of the totals."
    ),
    "rereads": (
        "reads each byte about {reads:,.0f} times. Use tiling, or larger tiles: load a tile into "
        "LDS or registers once, and use it for many outputs."
    ),
    "lds_rereads": (
        "does only {multiply_adds_per_cycle:.3g} multiply-adds for each cycle of LDS. Use register "
        "tiling: let each thread compute several outputs from the values that it reads."
    ),
    "narrow_loads": ("loads at most 4 bytes a lane. Use vector loads of 16 bytes, such as float4."),
    "lone_loads": (
        "waits for memory {waits:,.0f} times in turn, with few loads in flight. Unroll the loop, "
        "and issue several loads before using any."
    ),
    "atomics": (
        "makes {atomics:,.0f} atomic updates, about {on_one_line:,.0f} of them to each cache line. "
        "Combine values within a wave or a workgroup first."
    ),
    "no_mfma": "does {multiply_adds:.3g} multiply-adds on the vector units. Use MFMA for products.",
    "divergence": (
        "has divergence: {idle_share:.0%} of its lanes are idle there. Give all 64 lanes of a wave "
        "work, and the same path."
    ),
    "scratch": (
        "spills to scratch memory, in {instructions:.3g} instructions. Use smaller tiles, and "
        "index local arrays by constants so that they stay in registers."
    ),
    "launch_bounds": (
        "spills to scratch memory, as it may be launched with {launch_bound:,} threads and so gets "
        "only {vgprs} VGPRs. Declare it with __launch_bounds__({workgroup_size})."
    ),
    "small_grid": (
        "has too small a grid: {workgroups:,.0f} workgroups fill {card_fill:.1%} of the card. "
        "Split the work among more workgroups."
    ),
    "occupancy": (
        "has low occupancy: {waves_per_simd:g} waves fit on a SIMD, with {vgprs} VGPRs and "
        "{lds_bytes:,} bytes of LDS. Use less of either, to hide memory's latency."
    ),
}
_OF_THE_LAUNCH = ("small_grid", "occupancy")
_SLIGHT_SHARE, _MUCH_OF_THE_TIME, _MANY_LAUNCHES = 0.03, 0.2, 10


def advice_on_cost(cost: dict[str, Any]) -> list[str]:
    """Of each kind of waste in a kernel, only the worst line. The dearest come first."""
    steps = [*cost["kernels"], *cost["operators"]]
    whole_ms = sum(step["estimated_ms"] for step in steps)
    found = [
        *(each for kernel in cost["kernels"] for each in _on_kernel(kernel, cost, whole_ms)),
        *_on_plan(cost, whole_ms),
    ]
    return [line for _, line in sorted(found, key=lambda each: -each[0])]


def kernel_label(kernel: dict[str, Any]) -> str:
    return f"`{shorten(one_line(plain_name(kernel['name'])), 80)}`"


def _on_kernel(
    kernel: dict[str, Any], cost: dict[str, Any], whole_ms: float
) -> Iterator[tuple[float, str]]:
    is_slowest = kernel is cost["kernels"][0]
    if kernel["estimated_ms"] < _SLIGHT_SHARE * whole_ms and not is_slowest:
        return
    for kind, words in _WORDS.items():
        if wastes := [waste for waste in kernel["wastes"] if waste["kind"] == kind]:
            lines = [w["line"] for w in wastes if w["line"] and kind not in _OF_THE_LAUNCH]
            where = f" at {' and '.join(dict.fromkeys(lines))}" * bool(lines)
            text = f"{kernel_label(kernel)}{where} {words.format_map(kernel | wastes[0])}"
            yield wastes[0]["saving_ms"], text


def _on_plan(cost: dict[str, Any], whole_ms: float) -> Iterator[tuple[float, str]]:
    # A vendor's product is hard to beat, and is no waste.
    passes = [operator for operator in cost["operators"] if operator["kind"] == "other"]
    passes_ms = sum(operator["estimated_ms"] for operator in passes)
    if passes and passes_ms >= _MUCH_OF_THE_TIME * whole_ms:
        names = ", ".join(list(dict.fromkeys(one_line(each["name"]) for each in passes))[:3])
        share = f"{passes_ms / whole_ms:.0%} of the estimate"
        yield passes_ms, f"Operators, copies and fills ({names}) take {share}. Do them in a kernel."
    launches = sum(kernel["launches"] for kernel in cost["kernels"])
    if launches >= _MANY_LAUNCHES:
        yield 0, f"A call makes {launches} launches. Fuse those that pass data to each other."
