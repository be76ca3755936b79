"""Memory that the judge and the submission both map. Tensors cross as bytes, never as pickles."""

import fcntl
import math
import mmap
import os
from contextlib import ExitStack
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

import torch

from .gpu_runtime import gpu_driver
from .protocol import Slot
from .sandbox.syscalls import memfd_create
from .tensors.addresses import bytes_at

# A region starts with random bytes, by which the other process shows that it sees this memory.
MARK_BYTES = 8
# F_SEAL_SEAL, F_SEAL_SHRINK and F_SEAL_GROW. A Python without memfd_create may lack the names too.
_ADD_SEALS, _SEAL_SIZE_FOR_GOOD = 1033, 0b111
# These are the same in HIP and CUDA.
_PINNED = _ON_DEVICE = _AS_DESCRIPTOR = _RECOMMENDED = 1
_READ_AND_WRITE = 3
_NO_FLAGS = c_uint64(0)
# hipMemRelease kept the memory in ROCm 6.4.0, and the version does not tell that from 6.4.2.
_FIRST_HIP_THAT_FREES = 70_000_000
_FIRST_HIP_WITH_DESCRIPTORS_BY_VALUE = 70_100_000
_mapped_on_device: list[range] = []


class RegionError(Exception):
    """Device memory could not be allocated, exported or opened."""


class HostRegion:
    def __init__(self, descriptor: int, byte_count: int) -> None:
        self.descriptor = descriptor
        self.byte_count = byte_count
        self._memory = mmap.mmap(descriptor, byte_count)

    @classmethod
    def create(cls, byte_count: int) -> "HostRegion":
        descriptor = memfd_create("tensors", allows_sealing=True)
        os.ftruncate(descriptor, byte_count)
        # If the submission could shrink it, the judge's next read would be a bus error.
        fcntl.fcntl(descriptor, _ADD_SEALS, _SEAL_SIZE_FOR_GOOD)
        return cls(descriptor, byte_count)

    def bytes_at(self, offset: int, count: int) -> torch.Tensor:
        return torch.frombuffer(self._memory, dtype=torch.uint8, count=count, offset=offset)

    def close(self) -> None:
        # The mapping goes with the last tensor that views it.
        os.close(self.descriptor)


class DeviceRegion:
    """An allocation of its own, as torch's pool would expose the tensors beside it.

    It is shared as a file descriptor. With hipIpcGetMemHandle, ROCm 7.2 would never free it, and
    the other process would have to connect to a socket and to give the card the same number.
    """

    def __init__(self, byte_count: int) -> None:
        self.byte_count = byte_count
        self.descriptor = -1
        self._address = c_void_p()
        self._undo = ExitStack()

    @classmethod
    def create(cls, needed_bytes: int) -> "DeviceRegion":
        if _hip_version() < _FIRST_HIP_THAT_FREES:
            raise RegionError("ROCm before 7.0 may never free such memory")
        # hipMemAllocationProp and CUmemAllocationProp: four numbers, and then fields that stay 0.
        kind = (c_int * 8)(_PINNED, _AS_DESCRIPTOR, _ON_DEVICE, torch.cuda.current_device())
        step, memory, descriptor = c_size_t(), c_uint64(), c_int()
        _call("MemGetAllocationGranularity", byref(step), kind, _RECOMMENDED)
        region = cls(-(-needed_bytes // step.value) * step.value)
        with ExitStack() as undo:
            _call("MemCreate", byref(memory), c_size_t(region.byte_count), kind, _NO_FLAGS)
            undo.callback(_call, "MemRelease", memory)
            region._map(memory, undo)
            # It may be memory that held an expected output.
            region.bytes_at(0, region.byte_count).zero_()
            _call(
                "MemExportToShareableHandle", byref(descriptor), memory, _AS_DESCRIPTOR, _NO_FLAGS
            )
            undo.callback(os.close, descriptor.value)
            region.descriptor, region._undo = descriptor.value, undo.pop_all()
        return region

    @classmethod
    def open(cls, descriptor: int, byte_count: int) -> "DeviceRegion":
        region, memory = cls(byte_count), c_uint64()
        is_by_value = _hip_version() >= _FIRST_HIP_WITH_DESCRIPTORS_BY_VALUE
        given = c_void_p(descriptor) if is_by_value else byref(c_int(descriptor))
        with ExitStack() as undo:
            undo.callback(os.close, descriptor)
            _call("MemImportFromShareableHandle", byref(memory), given, _AS_DESCRIPTOR)
            undo.callback(_call, "MemRelease", memory)
            region._map(memory, undo)
            region._undo = undo.pop_all()
        return region

    def bytes_at(self, offset: int, count: int) -> torch.Tensor:
        return bytes_at((self._address.value or 0) + offset, count, "cuda")

    def close(self) -> None:
        self._undo.close()

    def _map(self, memory: c_uint64, undo: ExitStack) -> None:
        address, size, zero = self._address, c_size_t(self.byte_count), c_size_t(0)
        _call("MemAddressReserve", byref(address), size, zero, c_void_p(), _NO_FLAGS)
        # ROCm 7.2 keeps the memory for as long as its addresses are reserved.
        undo.callback(_call, "MemAddressFree", address, size)
        _call("MemMap", address, size, zero, memory, _NO_FLAGS)
        undo.callback(_call, "MemUnmap", address, size)
        start = address.value or 0
        _mapped_on_device.append(addresses := range(start, start + self.byte_count))
        undo.callback(_mapped_on_device.remove, addresses)
        access = (c_int * 3)(_ON_DEVICE, torch.cuda.current_device(), _READ_AND_WRITE)
        _call("MemSetAccess", address, size, access, c_size_t(1))


Region = HostRegion | DeviceRegion


def is_in_device_region(address: int) -> bool:
    return any(address in addresses for addresses in _mapped_on_device)


def view(region: Region, slot: Slot) -> torch.Tensor:
    count = max(math.prod(slot.shape), 1) * slot.dtype.itemsize
    return region.bytes_at(slot.offset, count).view(slot.dtype).as_strided(slot.shape, slot.strides)


def _hip_version() -> float:
    """CUDA behaves as the latest HIP does."""
    if not torch.version.hip:
        return math.inf
    _call("RuntimeGetVersion", byref(version := c_int()))
    return version.value


def _call(name: str, *arguments: Any) -> None:
    torch.cuda.synchronize()  # This makes the process's context, if it has none.
    library, prefix = gpu_driver()
    if code := getattr(library, prefix + name)(*arguments):
        if prefix == "hip":
            library.hipGetLastError()  # Left in place, it would be blamed on the next launch.
        raise RegionError(f"{prefix}{name} failed with error {code}")
