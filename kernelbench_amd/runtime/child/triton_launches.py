"""Triton on a card. It launches from its own library, out of sight, so its launchers are wrapped.

Both of its drivers make one launcher for each compiled kernel, and every launch goes through it.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import triton

from .launches import Launches
from .operator_counts import OperatorCounts


def follow_triton(launches: Launches, counts: OperatorCounts, root: Path) -> None:
    """The kernels that are written under `root` are the submission's own."""
    driver = triton.runtime.driver.active
    make_launcher = driver.launcher_cls

    def watched(source: Any, metadata: Any) -> Any:
        launcher = make_launcher(source, metadata)
        function = getattr(getattr(source, "fn", None), "fn", None)
        if function and Path(function.__code__.co_filename).is_relative_to(root):
            return _own(launcher, launches)
        module = getattr(function, "__module__", None) or ""
        # Inductor reads its launchers' attributes, and an operator is counted under its own name.
        if module.partition(".")[0] == torch.__name__:
            return launcher
        return _of_a_library(launcher, counts, f"triton:{metadata.name}")

    driver.launcher_cls = watched


def _own(launcher: Callable[..., None], launches: Launches) -> Callable[..., None]:
    def launch(x: int, y: int, z: int, stream: int, *more: Any) -> None:
        if x * y * z > 0 and launches.admit(hash((id(launcher), x, y, z)), 0):
            launches.log.left_the_stream |= bool(stream)
            launcher(x, y, z, stream, *more)

    return launch


def _of_a_library(
    launcher: Callable[..., None], counts: OperatorCounts, name: str
) -> Callable[..., None]:
    def launch(*arguments: Any) -> None:
        counts.add_library_call(name)
        launcher(*arguments)

    return launch
