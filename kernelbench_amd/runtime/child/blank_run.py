"""Records a plan at any size at little cost: large tensors are never computed or touched."""

import ctypes
import math
import mmap
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any

import numpy
import torch
from torch._prims_common import suggest_memory_format
from torch.overrides import TorchFunctionMode

from ..plans.allocations import Allocation, Allocations
from ..plans.arguments import CannotEncode
from ..plans.buffers import Buffer, Buffers
from ..plans.recording import Done, Recording
from ..plans.steps import Allocate, Copy, Fill, Interpret, KernelLaunch, Read, Step, View
from ..tensors.addresses import unobserved
from ..tensors.nested import map_leaves, tensors_in
from ..tensors.operators import ALLOCATING, FILLING, only_describes, operator_name
from ..tensors.repeating import PERIOD, by_name, is_draw, period_call

# From this size on, the emulator hands out pages that cost nothing until they are touched.
_LARGE_BYTES = 1 << 18
_READS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_TO_THE_HOST = ("tolist", "numpy", "__array__")


class CannotBlank(BaseException):
    """An operator needs real values. No `except Exception` of the submission's catches this."""


def blank(tensor: torch.Tensor, device: str = "cpu") -> torch.Tensor:
    """In a dry run, new memory reads as zeros."""
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=device)


class BlankRecording(Recording):
    """It computes what host code may need, such as small weights, and knows what it has not."""

    def __init__(self, allocations: Allocations, is_blocking: Callable[[int], bool]) -> None:
        super().__init__("cpu", allocations, is_blocking)
        self.buffers = buffers = _BlankBuffers("cpu", allocations, self.plan.steps)
        self.byte_counts = buffers.byte_counts
        self.sure_steps: int | None = None
        self._blank_buffers: set[int] = set()
        self._parameters: set[int] = set()
        self._untouched: dict[int, torch.UntypedStorage] = {}

    def add_inputs(self, inputs: list[Any]) -> None:
        self.begin(inputs)
        self._note_blank(tensors_in(inputs))

    def add_parameters(self, parameters: Iterable[torch.Tensor]) -> None:
        """A launch leaves these as they are, so host code may still read them."""
        self._parameters = {self.buffers.of_tensor(tensor).number for tensor in parameters}

    def doubt_the_rest(self) -> None:
        if self.sure_steps is None:
            self.sure_steps = len(self.plan.steps)

    def doubt_all_if_touched(self) -> None:
        """No step stands for what host code does to a large tensor through its address."""
        if any(_is_touched(s.data_ptr(), s.nbytes()) for s in self._untouched.values()):
            self.sure_steps = 0

    def note_read(self, tensors: list[torch.Tensor]) -> None:
        if any(map(self._is_blank, tensors)):
            self.doubt_the_rest()
            if any(tensor.nbytes >= _LARGE_BYTES for tensor in tensors):
                raise CannotBlank

    def operator(
        self, func: Any, args: Any, kwargs: dict[str, Any], stream: int, run: Callable[[], Any]
    ) -> Any:
        operands = tensors_in([args, kwargs])
        if only_describes(func) or any(tensor.is_meta for tensor in operands):
            return super().operator(func, args, kwargs, stream, run)
        if operator_name(func) in ALLOCATING:
            result = super().operator(func, args, kwargs, stream, run)
            self._watch([result])
            return result
        if needs_values := reads_values(func, operands):
            self.note_read(operands)
        reads_blank = any(map(self._is_blank, operands))
        most_elements = _LARGE_BYTES // 8 if reads_blank else PERIOD
        is_computed = _largest_elements(func, args, kwargs) <= most_elements and not (
            reads_blank and not needs_values and any(map(_is_large, operands))
        )
        if is_computed:
            for tensor in operands:
                self._untouched.pop(tensor.untyped_storage().data_ptr(), None)
        once = cache(run if is_computed else partial(blank_result, func, args, kwargs))
        try:
            result = super().operator(func, args, kwargs, stream, once)
        except CannotEncode:
            # The plan gets a copy of the result, as it does of anything that host code makes.
            if reads_blank or not is_computed:
                raise CannotBlank from None
            return once()
        if reads_blank or not is_computed:
            self._note_blank(tensors_in(result), is_untouched=not is_computed)
        return result

    def add(self, step: Step, written: list[Buffer], read: Sequence[Buffer] = ()) -> Done:
        is_skipped = isinstance(step, KernelLaunch | Interpret) or any(
            buffer.number in self._blank_buffers or buffer.byte_count >= _LARGE_BYTES
            for buffer in (*written, *read)
        )
        if is_skipped:
            self._blank_buffers |= {buffer.number for buffer in written} - self._parameters
        for buffer in (*written, *read) if isinstance(step, Copy | Fill) else ():
            self._untouched.pop(buffer.allocation.address, None)
        return super().add(step, written, read)

    def copy(self, *arguments: Any, **named: Any) -> Done:
        done, steps = super().copy(*arguments, **named), self.plan.steps
        if steps and isinstance(steps[-1], Read) and steps[-1].source.buffer in self._blank_buffers:
            self.doubt_the_rest()
        return done

    def move(self, address: int, byte_count: int, may_download: bool) -> Done:
        done, buffer = (
            super().move(address, byte_count, may_download),
            self.buffers.used_at(address),
        )
        # What C++ then reads through the pointer is not seen.
        if may_download and buffer and buffer.number in self._blank_buffers:
            self.doubt_the_rest()
        return done

    def _note_download(self, buffer: Buffer, view: View) -> None:
        self.doubt_the_rest()

    def _is_blank(self, tensor: torch.Tensor) -> bool:
        return self.buffers.of_tensor(tensor).number in self._blank_buffers

    def _note_blank(self, tensors: list[torch.Tensor], is_untouched: bool = True) -> None:
        self._blank_buffers |= {self.buffers.of_tensor(tensor).number for tensor in tensors}
        self._watch(tensors if is_untouched else [])

    def _watch(self, tensors: list[torch.Tensor]) -> None:
        for storage in (tensor.untyped_storage() for tensor in tensors if _is_large(tensor)):
            # One that borrows its memory would not keep that from being freed.
            if storage.resizable() and not _is_touched(storage.data_ptr(), storage.nbytes()):
                self._untouched[storage.data_ptr()] = storage


class HostReads(TorchFunctionMode):
    """Sees the reads for which no operator runs."""

    def __init__(self, recording: BlankRecording) -> None:
        super().__init__()
        self._recording = recording

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in _TO_THE_HOST:
            with unobserved():
                self._recording.note_read([args[0]])
        return func(*args, **(kwargs or {}))


class _BlankBuffers(Buffers):
    def __init__(self, device: str, allocations: Allocations, steps: list[Step]) -> None:
        super().__init__(device, allocations, steps)
        self.byte_counts: dict[int, int] = {}

    def _new(self, allocation: Allocation) -> Buffer:
        buffer = super()._new(allocation)
        self.byte_counts[buffer.number] = buffer.byte_count
        return buffer

    def look_at(self, buffer: Buffer) -> None:
        if buffer.byte_count < _LARGE_BYTES:
            super().look_at(buffer)

    def _keep(self, allocation: Allocation, *arguments: Any, **named: Any) -> Buffer:
        is_large = allocation.byte_count >= _LARGE_BYTES and not allocation.variable
        if not is_large or _is_touched(allocation.address, allocation.byte_count):
            return super()._keep(allocation, *arguments, **named)
        buffer = self._new(allocation)
        self._steps.append(Allocate(buffer.number, buffer.byte_count, "uint8", False))
        return buffer


def reads_values(func: Any, operands: list[torch.Tensor]) -> bool:
    """Whether the host needs the values of its operands."""
    is_indexing = operator_name(func) == "index" and all(
        tensor.dtype != torch.bool for tensor in operands
    )
    return bool(_READS_VALUES & set(func.tags)) and not is_indexing


def _is_large(tensor: torch.Tensor) -> bool:
    return tensor.untyped_storage().nbytes() >= _LARGE_BYTES


def _is_touched(address: int, byte_count: int) -> bool:
    pages = numpy.zeros(-(-byte_count // mmap.PAGESIZE), numpy.uint8)
    span = (ctypes.c_void_p(address), ctypes.c_size_t(byte_count))
    return bool(ctypes.CDLL(None).mincore(*span, ctypes.c_void_p(pages.ctypes.data)) or pages.any())


def _largest_elements(func: Any, args: Any, kwargs: dict[str, Any]) -> int:
    """Among its operands, and its result where that is plain to see."""
    operands = tensors_in([args, kwargs])
    shapes = [tensor.shape for tensor in operands]
    if isinstance(size := by_name(func, args, kwargs).get("size"), list | tuple):
        shapes.append(torch.Size(size))
    elif torch.Tag.pointwise in func.tags and operands:
        shapes.append(torch.Size(numpy.broadcast_shapes(*shapes)))
    elif operator_name(func) == "mm":
        shapes.append(args[0].shape[:1] + args[1].shape[1:])
    return max(map(math.prod, shapes), default=0)


def blank_result(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """What the operator would give, without its values."""
    name, named = operator_name(func), by_name(func, args, kwargs)
    # The numbers that later draws get, in small tensors, have to be those of the replay.
    if is_draw(func) and (call := period_call(func, args, kwargs, lambda _: False)):
        call.run()
    if func._schema.is_mutable and name + "_" == func._opname and name != "resize":
        return args[0]
    # The meta device takes seconds to start, and most submissions need no more than these.
    if name in ("clone", "_to_copy") or name.endswith("_like"):
        layout = {key: kwargs[key] for key in ("dtype", "memory_format") if kwargs.get(key)}
        return torch.empty_like(args[0], **layout)
    if (name in FILLING or is_draw(func)) and "size" in named and "out" not in named:
        empty = func(*([0] if value is named["size"] else value for value in args), **kwargs)
        return empty.new_empty(named["size"])
    return func(*args, **kwargs) if name == "resize" else _by_its_shape(func, args, kwargs)


def _by_its_shape(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    shapes, named_shapes = map_leaves(torch.Tensor, partial(blank, device="meta"), (args, kwargs))
    if any(argument.name == "device" for argument in func._schema.arguments):
        named_shapes["device"] = torch.device("meta")
    try:
        shaped = func(*shapes, **named_shapes)
    except Exception as error:
        if isinstance(error, NotImplementedError) or "meta" in str(error).lower():
            raise CannotBlank from error
        raise
    if operator_name(func) == "convolution":
        # The meta device alone does not keep channels last.
        layouts = {suggest_memory_format(tensor) for tensor in args[:2]} - {torch.contiguous_format}
        shaped = shaped.contiguous(memory_format=layouts.pop()) if layouts else shaped
    pairs = zip(tensors_in([shapes, named_shapes]), tensors_in([args, kwargs]), strict=True)
    given = {id(shape): tensor for shape, tensor in pairs}

    def real(shape: torch.Tensor) -> torch.Tensor:
        tensor = given.get(id(shape))
        if tensor is None:
            return blank(shape)
        return tensor if tensor.shape == shape.shape else tensor.resize_(shape.shape)

    return map_leaves(torch.Tensor, real, shaped)
