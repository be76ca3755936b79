"""Finds the matrices of a BLAS call in memory, and holds them to the sanitizer's bounds."""

import ctypes
from ctypes import c_bool, c_char_p, c_int64, c_void_p

import torch

from ..plans.allocations import Allocations
from ..plans.arguments import named
from ..plans.call_recorder import CallRecorder
from ..sanitizer import Sanitizer
from ..tensors.addresses import bytes_at
from .blank_run import BlankRecording

# As for a kernel: a read any further out can fault on a card.
_FAULTING_DISTANCE_BYTES = 2 << 20
_MOST_COMPARED_BYTES = 256 << 20
_ATEN = torch.ops.aten


class StrayAccess(Exception):
    """A library's function was told to use memory that it may not."""


class Matrices(ctypes.Structure):
    """Mirrors the emulator's blas.h."""

    _fields_ = (
        *(("address", c_void_p), ("type", c_char_p), ("rows", c_int64), ("columns", c_int64)),
        *(("row_stride", c_int64), ("column_stride", c_int64), ("batch_stride", c_int64)),
        ("are_listed", c_bool),
    )


class LibraryMemory:
    def __init__(
        self, recorder: CallRecorder, allocations: Allocations, sanitizer: Sanitizer
    ) -> None:
        self._recorder = recorder
        self._allocations = allocations
        self._sanitizer = sanitizer

    def fault(self, function: str, error: StrayAccess) -> StrayAccess:
        self._sanitizer.note_fault("bad_access", message := f"{function}: {error}")
        return StrayAccess(message)

    def note_refusal(self, function: bytes, status: bytes) -> None:
        message = f"{function.decode()}: it returned {status.decode()}, and left C unwritten"
        self._sanitizer.note_fault("uninitialised", message)

    def tensor(
        self, matrices: Matrices, count: int, name: str, is_written: bool = False
    ) -> torch.Tensor:
        """It has an axis for the batch only if that has several items."""
        shape = [count, matrices.rows, matrices.columns][count == 1 :]
        strides = [matrices.batch_stride, matrices.row_stride, matrices.column_stride][count == 1 :]
        dtype, address = named(matrices.type.decode()), matrices.address or 0
        if (allocation := self._allocations.holding(address)) is None:
            raise StrayAccess(f"{name} is outside every tensor and buffer of the device's")
        offset, misalignment = divmod(address - allocation.address, dtype.itemsize)
        if misalignment or min(strides) < 0:
            raise NotImplementedError("a negative stride or a misaligned matrix")
        memory = bytes_at(allocation.address, allocation.byte_count, "cpu")
        reach = sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        end_bytes = (offset + reach + 1) * dtype.itemsize
        if end_bytes > len(memory):
            problem = (
                f"out-of-bounds {'write' if is_written else 'read'} of {name}, up to byte "
                f"{end_bytes:,} of a tensor or buffer of {len(memory):,} bytes. Check its sizes, "
                "its leading dimension and its transpose"
            )
            if is_written or end_bytes - len(memory) > _FAULTING_DISTANCE_BYTES:
                raise StrayAccess(problem)
            self._sanitizer.note_fault("out_of_bounds", f"a BLAS call: {problem}")
            memory = self._with_poison_after(memory, end_bytes)
        tensor = memory[:end_bytes].view(dtype).as_strided(shape, strides, offset)
        if is_written and _overlaps_itself(tensor):
            raise StrayAccess(
                f"several elements of {name} are in the same place. Check its strides"
            )
        return tensor

    def scalar(self, number: Matrices) -> torch.Tensor:
        """HIP would copy it from the host's memory too."""
        dtype = named(number.type.decode())
        if self._allocations.holding(number.address):
            return self.tensor(number, 1, "a factor")
        return bytes_at(number.address, dtype.itemsize, "cpu").clone().view(dtype)

    def listed(self, matrices: Matrices, count: int) -> list[Matrices]:
        """Empty if their addresses are blank, at the real size."""
        if not matrices.address:
            return [matrices] * count
        array = Matrices(matrices.address, b"int64", count, 1, 1)
        addresses, recording = (
            self.tensor(array, 1, "an array of addresses"),
            self._recorder.recording,
        )
        if isinstance(recording, BlankRecording):
            recording.note_read([addresses[:1]])
            if recording.sure_steps is not None:
                return []
        elif recording and recording.is_in_lockstep and recording.buffers.is_from_inputs(addresses):
            raise NotImplementedError(
                "addresses that a kernel writes, with host code that reads values,"
            )
        items = [Matrices.from_buffer_copy(matrices) for _ in range(count)]
        for item, address in zip(items, addresses.flatten().tolist(), strict=True):
            item.address = address
        return items

    def _with_poison_after(self, memory: torch.Tensor, byte_count: int) -> torch.Tensor:
        """Whether the output depends on what was out of bounds then decides, as for a kernel."""
        filling = ([byte_count], self._sanitizer.poison_byte)
        longer: torch.Tensor = self._recorder.operator(
            _ATEN.full.default, filling, {"dtype": torch.uint8}
        )
        self._recorder.operator(_ATEN.copy_.default, (longer[: len(memory)], memory), {})
        return longer


def may_overlap(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Two parts of one matrix may lie among each other, and still share no element."""
    starts = [tensor.data_ptr() for tensor in (first, second)]
    ends = [start + _span_bytes(t) for start, t in zip(starts, (first, second), strict=True)]
    if max(starts) >= min(ends) or max(ends) - min(starts) > _MOST_COMPARED_BYTES:
        return starts[0] == starts[1]
    marks = torch.zeros(max(ends) - min(starts), dtype=torch.bool)
    _bytes_of(first, marks, min(starts)).fill_(True)
    return bool(_bytes_of(second, marks, min(starts)).any())


def _overlaps_itself(tensor: torch.Tensor) -> bool:
    reach = 0
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size > 1 and stride <= reach:
            break
        reach += (size - 1) * stride
    else:
        return False
    if _span_bytes(tensor) > _MOST_COMPARED_BYTES:
        return _span_bytes(tensor) < tensor.nbytes
    marks = torch.zeros(_span_bytes(tensor), dtype=torch.bool)
    _bytes_of(tensor, marks, tensor.data_ptr()).fill_(True)
    return int(marks.sum()) < tensor.nbytes


def _span_bytes(tensor: torch.Tensor) -> int:
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    return (1 + sum((size - 1) * stride for size, stride in steps)) * tensor.itemsize


def _bytes_of(tensor: torch.Tensor, marks: torch.Tensor, origin: int) -> torch.Tensor:
    """`marks` has an element for each byte of memory, from the address `origin` on."""
    strides = [stride * tensor.itemsize for stride in tensor.stride()]
    shape = [*tensor.shape, tensor.itemsize]
    return marks.as_strided(shape, [*strides, 1], tensor.data_ptr() - origin)
