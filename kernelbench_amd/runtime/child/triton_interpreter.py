"""Triton on the cpu target: each kernel is compiled for the AMD card, and then interpreted.

The interpreter alone would run any Python, so the compiler decides what is a kernel.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime import autotuner, interpreter, jit

from ...targets.cards import CARDS
from ..tensors.nested import tensors_in
from .launches import Launches
from .sanitizer import Sanitizer

# The interpreter patches those of its modules that it finds among a function's globals.
_LANGUAGE, _CORE = triton.language, triton.language.core
# An interpreted program takes about as long as this many steps of the HIP emulator.
_LANE_STEPS_FOR_A_PROGRAM = 20_000
_NOT_INTERPRETED = {"bf16": "bfloat16", "inputPrecision = tf32": "TF32"}


class StrayWrite(Exception):
    pass


class TritonKernels:
    def __init__(self, launches: Launches, sanitizer: Sanitizer, arch: str, root: Path) -> None:
        self._launches = launches
        self._sanitizer = sanitizer
        self._lds_bytes = CARDS[arch].lds_bytes
        self._root = str(root)
        self._compile = jit.JITFunction.run
        self._spans: list[tuple[int, int]] | None = None
        target = GPUTarget("hip", arch, 64)
        card = SimpleNamespace(
            get_current_target=lambda: target,
            get_current_device=lambda: 0,
            get_current_stream=lambda _: 0,
            get_active_torch_device=lambda: torch.device("cpu"),
        )
        triton.runtime.driver.set_active(card)
        jit.JITFunction.run = lambda kernel, *args, **named: self._run(kernel, *args, **named)
        jit.JITFunction.__call__ = lambda f, *args, **named: _interpreted(f.fn).rewrite()(
            *args, **named
        )
        prune = autotuner.Autotuner.prune_configs
        autotuner.Autotuner.prune_configs = lambda tuner, named: _first_that_fits(
            tuner, named, prune(tuner, named)
        )
        self._check_accesses(interpreter.interpreter_builder)

    def _run(self, kernel: Any, *args: Any, grid: Any, warmup: bool, **named: Any) -> Any:
        compiled = self._compile(kernel, *args, grid=grid, warmup=True, **named)
        if compiled.metadata.shared > self._lds_bytes:
            raise triton.OutOfResources(compiled.metadata.shared, self._lds_bytes, "shared memory")
        if warmup:
            return compiled
        if callable(grid):
            defaults = {p.name: p.default for p in kernel.params if p.has_default}
            grid = grid(defaults | dict(zip(kernel.arg_names, args, strict=False)) | named)
        grid = tuple(map(int, grid))
        if not kernel.fn.__code__.co_filename.startswith(self._root):
            self._lack("a library's Triton kernel")
        for mark, feature in _NOT_INTERPRETED.items():
            if mark in compiled.asm["ttir"]:
                self._lack(f"{feature} in Triton")
        steps = math.prod(grid) * _LANE_STEPS_FOR_A_PROGRAM
        is_admitted = steps > 0 and self._launches.admit(
            hash((int(compiled.hash, 16), grid)), steps
        )
        if is_admitted and not self._sanitizer.is_dry_run:
            self._interpret(kernel, grid, args, named)
        return compiled

    def _interpret(self, kernel: Any, grid: tuple[int, ...], args: Any, named: Any) -> None:
        tensors = tensors_in([args, named])
        storages = [tensor.untyped_storage() for tensor in tensors]
        self._spans = [(s.data_ptr(), s.data_ptr() + s.nbytes()) for s in storages]
        is_opaque = any(hasattr(a, "base") for a in (*args, *named.values()))
        if is_opaque or any(tensor.dtype in (torch.int64, torch.uint64) for tensor in tensors):
            self._spans = None  # It may hold the addresses of other tensors.
        try:
            with _interpreting():
                _interpreted(kernel.fn).run(*args, grid=grid, warmup=False, **named)
        except interpreter.InterpreterError as error:
            if isinstance(error.__cause__, StrayWrite):
                raise error.__cause__ from None
            self._lack(f"more of Triton than its interpreter has ({str(error)[:200]})")

    def _check_accesses(self, builder: Any) -> None:
        load, store = builder.create_masked_load, builder.create_masked_store

        def checked_load(pointers: Any, mask: Any, *more: Any, **named: Any) -> Any:
            stray = self._stray(pointers, mask)
            safe = interpreter.TensorHandle(mask.data & ~stray, mask.dtype)
            values = load(pointers, safe, *more, **named)
            # As for HIP, such a read is harmless unless the output depends on it.
            poison = bytes([self._sanitizer.poison_byte]) * values.data.itemsize
            values.data[stray] = np.frombuffer(poison, values.data.dtype)[0]
            return values

        def checked_store(pointers: Any, values: Any, mask: Any, *more: Any, **named: Any) -> Any:
            if self._stray(pointers, mask).any():
                raise StrayWrite(f"program {builder.grid_idx} writes out of bounds")
            return store(pointers, values, mask, *more, **named)

        builder.create_masked_load, builder.create_masked_store = checked_load, checked_store

    def _stray(self, pointers: Any, mask: Any) -> Any:
        stray = mask.data.astype(bool) & (self._spans is not None)
        for start, end in self._spans or ():
            stray = stray & ((pointers.data < start) | (pointers.data >= end))
        return stray

    def _lack(self, feature: str) -> None:
        self._launches.note_unsupported(feature)
        raise NotImplementedError(feature)


@cache
def _interpreted(function: Any) -> Any:
    return interpreter.InterpretedFunction(function)


@contextmanager
def _interpreting() -> Iterator[None]:
    """Triton's own helpers are interpreted too, and the next compilation needs all as it was."""
    patches = interpreter._patch_lang(_first_that_fits)
    try:
        with np.errstate(all="ignore"), torch._C._DisableTorchDispatch():
            yield
    finally:
        patches.restore()


def _first_that_fits(tuner: Any, named: dict[str, Any], configs: list[Any]) -> list[Any]:
    """There are no times to tune by."""
    for config in configs:
        try:
            tuner.fn.run(*tuner.nargs.values(), **named | config.all_kwargs() | {"warmup": True})
        except (triton.OutOfResources, triton.compiler.errors.CompileTimeAssertionFailure):
            continue
        return [config]
    return configs[:1]
