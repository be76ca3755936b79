"""Memory that the judge and the submission both map. Tensors cross as bytes, never as pickles."""

import ctypes
import fcntl
import math
import mmap
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch

from .protocol import Slot
from .tensors.addresses import bytes_at

_LAZY_PEER_ACCESS = 1
_OUT_OF_MEMORY = 2  # In both HIP and CUDA.
# With less free than this, a library cannot make its handle, nor the runtime load a kernel.
_FULL_BYTES = 256 << 20


class RegionError(Exception):
    """Device memory could not be allocated, exported or opened."""


class HostRegion:
    def __init__(self, descriptor: int, byte_count: int) -> None:
        self.descriptor = descriptor
        self.byte_count = byte_count
        self._memory = mmap.mmap(descriptor, byte_count)

    @classmethod
    def create(cls, byte_count: int) -> "HostRegion":
        descriptor = os.memfd_create("tensors", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        os.ftruncate(descriptor, byte_count)
        # If the submission could shrink it, the judge's next read would be a bus error.
        seals = fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL
        fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, seals)
        return cls(descriptor, byte_count)

    def bytes_at(self, offset: int, count: int) -> torch.Tensor:
        return torch.frombuffer(self._memory, dtype=torch.uint8, count=count, offset=offset)

    def close(self) -> None:
        # The mapping goes with the last tensor that views it.
        os.close(self.descriptor)


class _IpcHandle(ctypes.Structure):
    _fields_ = (("opaque", ctypes.c_ubyte * 64),)


class DeviceRegion:
    """An allocation of its own: a handle to torch's pool would expose the tensors beside it."""

    def __init__(self, address: int, byte_count: int, release: str) -> None:
        self._address = address
        self._release = release
        self.byte_count = byte_count

    @classmethod
    def create(cls, byte_count: int) -> "DeviceRegion":
        address = ctypes.c_void_p()
        _runtime_call("Malloc", ctypes.byref(address), ctypes.c_size_t(byte_count))
        region = cls(address.value or 0, byte_count, "Free")
        # It may be memory that held an expected output.
        region.bytes_at(0, byte_count).zero_()
        return region

    @classmethod
    def open(cls, handle: bytes, byte_count: int) -> "DeviceRegion":
        address, opaque = ctypes.c_void_p(), _IpcHandle.from_buffer_copy(handle)
        _runtime_call("IpcOpenMemHandle", ctypes.byref(address), opaque, _LAZY_PEER_ACCESS)
        return cls(address.value or 0, byte_count, "IpcCloseMemHandle")

    def export(self) -> bytes:
        handle = _IpcHandle()
        _runtime_call("IpcGetMemHandle", ctypes.byref(handle), ctypes.c_void_p(self._address))
        return bytes(handle)

    def bytes_at(self, offset: int, count: int) -> torch.Tensor:
        return bytes_at(self._address + offset, count, "cuda")

    def close(self) -> None:
        _runtime_call(self._release, ctypes.c_void_p(self._address))


Region = HostRegion | DeviceRegion


def view(region: Region, slot: Slot) -> torch.Tensor:
    count = max(math.prod(slot.shape), 1) * slot.dtype.itemsize
    return region.bytes_at(slot.offset, count).view(slot.dtype).as_strided(slot.shape, slot.strides)


def card_state() -> dict[str, Any]:
    """What the card's runtime says after an error, as part of a reply."""
    code = _card_error_code()
    is_full = code == _OUT_OF_MEMORY or (not code and torch.cuda.mem_get_info()[0] < _FULL_BYTES)
    return {"error_code": code, "is_card_full": is_full}


def _card_error_code() -> int:
    with suppress(RegionError):
        library, prefix = gpu_runtime()
        return int(getattr(library, f"{prefix}DeviceSynchronize")())
    return 0


def _runtime_call(name: str, *arguments: Any) -> None:
    torch.cuda.synchronize()  # This makes the process's context, if it has none.
    library, prefix = gpu_runtime()
    if code := getattr(library, prefix + name)(*arguments):
        # Left in place, the error would be blamed on the next launch.
        getattr(library, f"{prefix}GetLastError")()
        raise RegionError(f"{prefix}{name} failed with error {code}")


@cache
def gpu_runtime() -> tuple[ctypes.CDLL, str]:
    """The very HIP or CUDA runtime that torch has loaded."""
    name, prefix = ("amdhip64", "hip") if torch.version.hip else ("cudart", "cuda")
    loaded = re.search(rf"/.*/lib{name}[^/\n]*$", Path("/proc/self/maps").read_text(), re.M)
    if loaded is None:
        raise RegionError(f"torch has not loaded lib{name}")
    return ctypes.CDLL(loaded[0]), prefix
