"""Adds what launches ask for to the compiler's report of each kernel's LDS."""

import math
from collections.abc import Iterable
from typing import Any

from ...targets.chips import SIMDS_PER_UNIT, Chip

LaunchShape = tuple[str, int, int]
"""A kernel's name, its dynamic LDS in bytes, and the threads of a workgroup."""


def with_dynamic_lds(
    kernels: list[dict[str, Any]], launches: Iterable[LaunchShape], chip: Chip | None
) -> list[dict[str, Any]]:
    """A kernel that is launched in several ways gets the most that any asks for."""
    most = {name: (lds_bytes, threads) for name, lds_bytes, threads in sorted(launches)}

    def completed(kernel: dict[str, Any]) -> dict[str, Any]:
        dynamic_bytes, threads = most.get(kernel["name"], (0, 0))
        if not dynamic_bytes:
            return kernel
        lds_bytes = kernel["lds_bytes"] + dynamic_bytes
        changes = {"lds_bytes": lds_bytes, "dynamic_lds_bytes": dynamic_bytes}
        if chip and threads and "waves_per_simd" in kernel:
            waves = chip.workgroups_that_fit(threads, 0, lds_bytes)["lds"] * chip.waves_in(threads)
            changes["waves_per_simd"] = min(
                kernel["waves_per_simd"], math.ceil(waves / SIMDS_PER_UNIT)
            )
        return kernel | changes

    return list(map(completed, kernels))
