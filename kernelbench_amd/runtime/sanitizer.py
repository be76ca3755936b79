"""A process's controls for the emulator's sanitizer and budget, and their reports."""

import ctypes
from collections.abc import Iterable
from typing import Any

import torch

from ..build.toolchain.support import EMULATOR_LIBRARY, TENSOR_ALLOCATOR_LIBRARY
from .defences import Defence
from .protocol import Prepare


class _EmulatorConditions(ctypes.Structure):
    _fields_ = (
        ("call", ctypes.c_uint64),
        ("sanitizes", ctypes.c_bool),
        ("is_reversed", ctypes.c_bool),
        ("is_dry_run", ctypes.c_bool),
        ("poison_byte", ctypes.c_uint8),
        ("is_replay", ctypes.c_bool),
        ("cores", ctypes.c_uint64),
    )


class Sample(ctypes.Structure):
    """The workgroups of a launch that are to run. It mirrors the emulator's sampling.h."""

    _fields_ = (
        *(("workgroups", ctypes.c_void_p), ("count", ctypes.c_uint64)),
        *(("footprints", ctypes.c_void_p), ("footprint_count", ctypes.c_uint64)),
        *(("work_limit", ctypes.c_double), ("memory_limit_bytes", ctypes.c_uint64)),
        *(("workgroup_work_limit", ctypes.c_double), ("counts_reads", ctypes.c_bool)),
        *(("started", ctypes.c_uint64), ("memory_bytes", ctypes.c_uint64)),
        *(("has_finished", ctypes.c_bool), ("has_acquired", ctypes.c_bool)),
        ("kernel_name", ctypes.c_char_p),
    )


class Sanitizer:
    def __init__(self, job: Prepare, meter: int, is_replay: bool = False) -> None:
        support, is_on = job.support, Defence.SANITIZER in job.defences
        emulator = self.emulator = ctypes.CDLL(str(support / EMULATOR_LIBRARY))
        emulator.kb_set_budget(*map(ctypes.c_double, (job.timeout_s, job.task_operations)), meter)
        self._end_call = emulator.kb_end_call
        self.stop = ctypes.c_char_p.in_dll(emulator, "kb_stop")
        self._conditions = _EmulatorConditions.in_dll(emulator, "kb_conditions")
        self._conditions.sanitizes, self._conditions.is_replay = is_on, is_replay
        self._conditions.cores = job.cores
        self.sample = Sample.in_dll(emulator, "kb_sample")
        self.work_done = emulator.kb_work_done
        self.work_done.restype = ctypes.c_uint64
        self._track, self._untrack = emulator.kb_track, emulator.kb_untrack
        self._take_faults = emulator.kb_take_faults
        self._take_faults.restype = ctypes.c_char_p
        self._inputs: list[ctypes.c_void_p] = []
        self._noted_faults: dict[str, str] = {}
        allocator = ctypes.CDLL(str(support / TENSOR_ALLOCATOR_LIBRARY))
        allocator.kb_allocate_tensors_with(emulator.kb_allocate, emulator.kb_release)

    def begin_call(
        self, shared_inputs: Iterable[torch.Tensor], is_reversed: bool, poison_byte: int
    ) -> None:
        """The inputs lie in the judge's region, and not in memory that the emulator handed out."""
        conditions = self._conditions
        conditions.call += 1
        conditions.is_reversed, conditions.poison_byte = is_reversed, poison_byte
        while self._inputs:
            self._untrack(self._inputs.pop())
        for storage in (tensor.untyped_storage() for tensor in shared_inputs):
            self._inputs.append(ctypes.c_void_p(storage.data_ptr()))
            self._track(self._inputs[-1], ctypes.c_size_t(storage.nbytes()))

    @property
    def is_dry_run(self) -> bool:
        return bool(self._conditions.is_dry_run)

    @property
    def poison_byte(self) -> int:
        return int(self._conditions.poison_byte)

    def begin_dry_run(self) -> None:
        self._conditions.is_dry_run, self._conditions.poison_byte = True, 0

    def note_fault(self, kind: str, message: str) -> None:
        """For code that the emulator does not run. The first of each kind is kept."""
        self._noted_faults.setdefault(kind, message)

    def report(self) -> dict[str, Any]:
        """It ends a request, for the budget too."""
        self._end_call()
        lines = self._take_faults().decode(errors="replace").splitlines()
        stop, _, reason = (self.stop.value or b"").decode(errors="replace").partition(" ")
        faults = [line.split(" ", 1) for line in lines]
        faults += map(list, self._noted_faults.items())
        self._noted_faults.clear()
        return {"faults": faults, "emulator_stop": stop, "emulator_reason": reason}
