"""A plan with its kernels loaded and its kept memory on the device, ready to be run many times."""

import ctypes
import struct
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from ...build.toolchain.device_code import STAGGERED_SUFFIX
from ..tensors.addresses import bytes_at
from ..tensors.operators import only_describes
from .arguments import views_in
from .driver import Driver
from .steps import (
    Allocate,
    CannotReplay,
    Copy,
    Fill,
    Interpret,
    Keep,
    KernelLaunch,
    LoadModule,
    OperatorCall,
    Plan,
    Read,
    Step,
)

_ARGUMENT_ALIGNMENT_BYTES = 64
# Triton's kernels take pointers to scratch memory after their own arguments. These are null.
_SPARE_ARGUMENTS = 4
# The most that a kernel's arguments can take, so that no kernel reads past ours.
_SPARE_BYTES = 32 << 10
_REACHES_OUTSIDE = ("from_file", "_print", "_sink_tokens")


class Modules:
    """Device code: the judge's own builds in `folder`, and on a card what Triton compiled."""

    def __init__(self, driver: Driver, folder: Path, prefers_staggered: bool = False) -> None:
        self.driver = driver
        self._folder = folder
        self._prefers_staggered = prefers_staggered
        self._loaded: dict[str, ctypes.c_void_p] = {}
        self._as_loaded: dict[tuple[str, str], torch.Tensor] = {}
        self.of_libraries: set[str] = set()
        self.staggered: set[str] = set()

    def add(self, step: LoadModule, code: torch.Tensor) -> None:
        if self.driver.device == "cpu":
            raise CannotReplay("it brings code that the judge did not build")
        if step.name not in self._loaded:
            path = Path(f"module{len(self._loaded)}")
            path.write_bytes(code.numpy().tobytes())
            self._loaded[step.name] = self.driver.load(path)
            self.of_libraries |= set() if step.is_own else {step.name}

    def kernel(self, module: str, name: str) -> ctypes.c_void_p:
        return self.driver.kernel(self._module(module), name)

    def variable(self, module: str, name: str) -> tuple[torch.Tensor, torch.Tensor]:
        """Its memory, and what that held before any plan ran."""
        memory = bytes_at(*self.driver.variable(self._module(module), name), self.driver.device)
        if (module, name) not in self._as_loaded:
            self._as_loaded[module, name] = memory.clone()
        return memory, self._as_loaded[module, name]

    def _module(self, name: str) -> ctypes.c_void_p:
        if name not in self._loaded:
            built = {path.name for path in self._folder.iterdir()}
            if name not in built:
                raise CannotReplay("it launches code that the judge did not build")
            if self._prefers_staggered and name + STAGGERED_SUFFIX in built:
                self.staggered.add(name)
            suffix = STAGGERED_SUFFIX if name in self.staggered else ""
            self._loaded[name] = self.driver.load(self._folder / (name + suffix))
        return self._loaded[name]


class PackedLaunch:
    """A kernel, and its arguments in the form that a driver takes."""

    def __init__(self, step: KernelLaunch, kernel: ctypes.c_void_p) -> None:
        self.kernel = kernel
        data, starts = bytearray(), []
        for argument in step.arguments:
            starts.append(len(data))
            data += bytes.fromhex(argument.hexadecimal)
            data += bytes(-len(data) % _ARGUMENT_ALIGNMENT_BYTES)
        self._pointers = [
            (start + pointer.position, pointer)
            for start, argument in zip(starts, step.arguments, strict=True)
            for pointer in argument.pointers
        ]
        starts += [len(data)] * _SPARE_ARGUMENTS
        self._data, self._starts = bytes(data), starts

    def arguments(self, buffers: Mapping[int, torch.UntypedStorage]) -> Any:
        """Valid until this is next called, for any launch."""
        _packed[: len(self._data) + 8] = self._data + bytes(8)
        for position, pointer in self._pointers:
            address = buffers[pointer.buffer].data_ptr() + pointer.offset_bytes
            struct.pack_into("<Q", _packed, position, address)
        base = ctypes.addressof(_packed)
        return (ctypes.c_void_p * len(self._starts))(*(base + start for start in self._starts))


_packed: Any = ctypes.create_string_buffer(4 * _SPARE_BYTES)


class LoadedPlan:
    def __init__(self, device: str, modules: Modules | None, may_compute_on_host: bool) -> None:
        self.device = device
        self.modules = modules
        self.may_compute_on_host = may_compute_on_host
        self.plan = Plan()
        self.prepared: list[Any] = []
        """For each step: its operator, its `PackedLaunch`, or its memory and what that held."""
        self.in_tables: set[int] = set()
        self.returns_to_host: dict[int, int] = {}
        """By index, the operators whose results a run has shown to be on the host, and how many
        of those are tensors.
        """
        self.written_tables: dict[int, list[int]] = {}

    def extend(self, piece: Plan, data: Callable[[int], torch.Tensor]) -> None:
        for step in piece.steps:
            self.prepared.append(self._prepare(step, data))
            self.plan.steps.append(step)
        self.plan.outputs, self.plan.blocking_streams = piece.outputs, piece.blocking_streams
        self.plan.callers_streams = piece.callers_streams
        self.plan.tunes_convolutions = piece.tunes_convolutions
        self.plan.backward_from = piece.backward_from

    def restore(self, first_step: int = 0) -> None:
        """Puts kept memory back as it was when the call was recorded."""
        for index in reversed(range(first_step, len(self.prepared))):
            if isinstance(self.plan.steps[index], Keep):
                memory, recorded = self.prepared[index]
                memory.copy_(recorded)

    def last_uses(self) -> dict[int, list[int]]:
        """By the index of a step, the buffers that nothing needs after it."""
        last = {b: i for i, step in enumerate(self.plan.steps) for b in buffers_of(step)}
        lasting = self.in_tables | {view.buffer for view in self.plan.outputs}
        freed: dict[int, list[int]] = {}
        for buffer in last.keys() - lasting:
            freed.setdefault(last[buffer], []).append(buffer)
        return freed

    def _prepare(self, step: Step, data: Callable[[int], torch.Tensor]) -> Any:
        match step:
            case OperatorCall():
                return _operator_named(step.name, step.overload)
            case KernelLaunch() if self.modules:
                return PackedLaunch(step, self.modules.kernel(step.module, step.kernel))
            case LoadModule() if self.modules:
                self.modules.add(step, data(step.data))
            case Keep():
                self.in_tables |= {pointer.buffer for pointer in step.pointers}
                return self._kept(step, data)
        return None

    def _kept(self, step: Keep, data: Callable[[int], torch.Tensor]) -> tuple[torch.Tensor, ...]:
        device = "cpu" if step.is_on_host else self.device
        recorded = None if step.data is None else data(step.data).to(device, copy=True)
        if step.variable and self.modules:
            memory, as_loaded = self.modules.variable(*step.variable)
            return memory, as_loaded if recorded is None else recorded
        if recorded is None:
            raise CannotReplay("it keeps memory without its content")
        # A kernel may use the host's memory if that is pinned.
        return recorded.pin_memory() if device != self.device else recorded.clone(), recorded


def buffers_of(step: Step) -> Iterator[int]:
    match step:
        case Keep() | Allocate():
            yield step.buffer
        case OperatorCall() | Interpret():
            views = views_in([step.arguments, list(step.keywords.values())])
            results = step.results if isinstance(step, OperatorCall) else None
            yield from (view.buffer for view in (*views, *(results or ())))
        case KernelLaunch():
            yield from (p.buffer for argument in step.arguments for p in argument.pointers)
            yield from step.variables
        case Copy():
            yield from (step.to.buffer, step.source.buffer)
        case Fill():
            yield step.to.buffer
        case Read():
            yield step.source.buffer


def _operator_named(name: str, overload: str) -> Any:
    qualified = f"aten::{name}" + ("" if overload == "default" else f".{overload}")
    if name not in _REACHES_OUTSIDE and torch._C._dispatch_has_kernel(qualified):
        func = getattr(getattr(torch.ops.aten, name), overload)
        if not only_describes(func):
            return func
    raise CannotReplay(f"{qualified} is no operator that a plan may hold")
