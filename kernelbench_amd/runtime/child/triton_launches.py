"""Triton on a card. It launches from its own library, out of sight, so its launchers are wrapped.

Both of its drivers make one launcher for each compiled kernel, and every launch goes through it.
"""

import hashlib
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import triton

from ..plans.recording import Kernel
from .calls import Caller
from .launches import Launches

_FLOAT_FORMATS = {"fp16": "<e", "fp32": "<f", "f32": "<f", "fp64": "<d"}
# A launcher is called with these between its function and the kernel's own arguments.
_METADATA_AND_HOOKS = 4


def follow_triton(caller: Caller, launches: Launches, root: Path) -> None:
    """The kernels that are written under `root` are the submission's own."""
    driver = triton.runtime.driver.active
    make_launcher, load_binary = driver.launcher_cls, driver.utils.load_binary
    by_function: dict[int, Kernel] = {}

    def noting_load_binary(name: str, code: bytes, *more: Any) -> Any:
        loaded = load_binary(name, code, *more)
        by_function[loaded[1]] = Kernel(hashlib.sha256(code).hexdigest(), name, code=code)
        return loaded

    def watched(source: Any, metadata: Any) -> Any:
        launcher = make_launcher(source, metadata)
        function = getattr(getattr(source, "fn", None), "fn", None)
        # Inductor reads its launchers' attributes, and an operator is recorded under its own name.
        if (getattr(function, "__module__", None) or "").partition(".")[0] == torch.__name__:
            return launcher
        is_own = bool(function and Path(function.__code__.co_filename).is_relative_to(root))

        def kernel_of(handle: int) -> Kernel:
            return replace(by_function[handle], is_own=is_own)

        return _recorded(launcher, source, metadata, kernel_of, caller, launches)

    driver.launcher_cls, driver.utils.load_binary = watched, noting_load_binary


def _recorded(
    launcher: Callable[..., None],
    source: Any,
    metadata: Any,
    kernel_of: Callable[[int], Kernel],
    caller: Caller,
    launches: Launches,
) -> Callable[..., None]:
    threads = metadata.num_warps * metadata.target.warp_size
    is_cooperative = getattr(metadata, "launch_cooperative_grid", False)
    needs_more = getattr(metadata, "global_scratch_size", 0) or getattr(metadata, "num_ctas", 1) > 1

    def launch(x: int, y: int, z: int, stream: int, function: int, *more: Any) -> None:
        kernel = kernel_of(function)
        if x * y * z == 0 or (kernel.is_own and launches.log.muted):
            return
        if needs_more or "tensordesc" in str(source.signature):
            launches.note_unsupported("a way to record Triton's descriptors and clusters")
            launcher(x, y, z, stream, function, *more)
            return
        shape = (x, y, z, threads, 1, 1, metadata.shared, is_cooperative)
        with caller.recorder.working():
            caller.device_calls.catch_up()
            packed = list(_packed(source.signature.values(), more[_METADATA_AND_HOOKS:]))
            if done := caller.recorder.record(lambda r: r.launch(kernel, stream, shape, packed)):
                launcher(x, y, z, stream, function, *more)
                done()
        if kernel.is_own:
            launches.add(1, hash((function, x, y, z)))

    return launch


def _packed(types: Iterable[Any], values: Iterable[Any]) -> Iterator[bytes]:
    for kind, value in zip(types, values, strict=True):
        if isinstance(kind, tuple):
            yield from _packed(kind, value)
        elif kind.startswith("*"):
            address = value.data_ptr() if hasattr(value, "data_ptr") else value or 0
            yield struct.pack("<Q", address)
        elif kind == "bf16":
            yield struct.pack("<f", value)[2:]
        elif kind in _FLOAT_FORMATS:
            yield struct.pack(_FLOAT_FORMATS[kind], value)
        elif kind != "constexpr":
            byte_count = max(int(kind[1:]) // 8, 1)
            yield (int(value) % 256**byte_count).to_bytes(byte_count, "little")
