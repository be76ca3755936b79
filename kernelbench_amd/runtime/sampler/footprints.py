"""Runs chosen workgroups of one launch, and keeps what they touch. It mirrors sampling.h."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import c_bool, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass

import numpy

from ..sanitizer import Sanitizer
from ..tensors.repeating import PERIOD
from .sparse_buffers import Marks, SparseBuffer

_NOWHERE = 2**64 - 1
_MOST_MEMORY_BYTES = 1 << 30


class _ByteRange(ctypes.Structure):
    _fields_ = (("new_bytes", c_uint64), ("start_bytes", c_uint64), ("end_bytes", c_uint64))


class _Footprint(ctypes.Structure):
    _fields_ = (
        *(("address", c_void_p), ("bytes", c_uint64), ("period_bytes", c_uint64)),
        *(("cell_shift", c_uint32), ("was_known", c_bool), ("earlier_marks", c_void_p)),
        *(
            ("marks", c_void_p),
            ("page_marks", c_void_p),
            ("read", _ByteRange),
            ("written", _ByteRange),
        ),
        *(("atomic_writes", c_uint64), ("has_unknown_reads", c_bool)),
    )


@dataclass(frozen=True)
class ByteRange:
    """What some workgroups have read of one buffer, or written to it."""

    new_bytes: int
    """Those that no earlier run of the launch reached."""
    start_bytes: int
    end_bytes: int


@dataclass(frozen=True)
class SampleRun:
    workgroups: int
    work: int
    reads: list[ByteRange]
    writes: list[ByteRange]
    """These two have one entry for each buffer."""


class Footprints:
    def __init__(
        self, sanitizer: Sanitizer, buffers: list[SparseBuffer], launch: Callable[[], None]
    ) -> None:
        self.marks = [Marks.of(len(buffer.memory)) for buffer in buffers]
        self.each = (_Footprint * len(buffers))(*map(_footprint, buffers, self.marks))
        self.is_abandoned = False
        """Whether a workgroup was stopped before its end."""
        self.has_acquired = False
        self.kernel_name = ""
        self._sanitizer = sanitizer
        self._launch = launch

    @property
    def is_out_of_memory(self) -> bool:
        return bool(self._sanitizer.sample.memory_bytes > _MOST_MEMORY_BYTES)

    def run(
        self,
        workgroups: Sequence[int] | numpy.ndarray,
        limits: tuple[float, float],
        counts_reads: bool,
    ) -> SampleRun:
        """`limits` bound the work of the run, and that of one workgroup. Either may end it."""
        numbers = numpy.ascontiguousarray(workgroups, numpy.uint64)
        for footprint in self.each:
            footprint.read = footprint.written = _ByteRange(0, _NOWHERE, 0)
        sample, work_before = self._sanitizer.sample, self._sanitizer.work_done()
        sample.workgroups, sample.count = numbers.ctypes.data, len(numbers)
        sample.footprints, sample.footprint_count = ctypes.addressof(self.each), len(self.each)
        sample.work_limit, sample.workgroup_work_limit = limits
        sample.memory_limit_bytes, sample.counts_reads = _MOST_MEMORY_BYTES, counts_reads
        sample.started, sample.has_finished, sample.has_acquired = 0, False, False
        try:
            self._launch()
        finally:
            sample.workgroups = None
        self.is_abandoned |= not sample.has_finished
        self.has_acquired |= sample.has_acquired
        self.kernel_name = (sample.kernel_name or b"").decode(errors="replace")
        reads = [_reach(footprint.read) for footprint in self.each]
        writes = [_reach(footprint.written) for footprint in self.each]
        return SampleRun(sample.started, self._sanitizer.work_done() - work_before, reads, writes)


def _footprint(buffer: SparseBuffer, marks: Marks) -> _Footprint:
    memory = buffer.memory
    return _Footprint(
        *(memory.data_ptr(), memory.nbytes, PERIOD * memory.itemsize * buffer.repeats),
        *(memory.itemsize.bit_length() - 1, buffer.is_known),
        buffer.marks.cells.data_ptr() if buffer.marks else None,
        *(marks.cells.data_ptr(), marks.pages.data_ptr()),
    )


def _reach(reach: _ByteRange) -> ByteRange:
    return ByteRange(reach.new_bytes, reach.start_bytes, reach.end_bytes)
