"""The functions for modules of device code, which HIP, CUDA and the emulator all have."""

import ctypes
from ctypes import byref, c_char_p, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

import torch

from ...build.toolchain.support import EMULATOR_LIBRARY
from ..gpu_runtime import gpu_driver
from .steps import CannotReplay, KernelLaunch

_CUDA_NAMES = {
    "MemGetAddressRange": "MemGetAddressRange_v2",
    "ModuleGetGlobal": "ModuleGetGlobal_v2",
    "ModuleLaunchKernel": "LaunchKernel",
    "ModuleLaunchCooperativeKernel": "LaunchCooperativeKernel",
    "StreamCreateWithFlags": "StreamCreate",
}
_MAX_DYNAMIC_LDS = 8  # CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
_NON_BLOCKING = 1
_MAX_MODULE_GRID_YZ = 65535


class Driver:
    def __init__(self, device: str, support: Path) -> None:
        self.device = device
        if device == "cpu":
            self._library, self._prefix = ctypes.CDLL(str(support / EMULATOR_LIBRARY)), "kb"
        else:
            self._library, self._prefix = gpu_driver()
        self._lds_limits: dict[int | None, int] = {}

    def synchronize(self) -> None:
        if self.device == "cuda":
            torch._C._cuda_synchronize()

    def allocation_at(self, address: int) -> tuple[int, int] | None:
        """Its start and its size. On a card it may be a whole segment of torch's pool."""
        start, byte_count = c_void_p(), c_size_t()
        if self._function("MemGetAddressRange")(byref(start), byref(byte_count), c_void_p(address)):
            if self._prefix == "hip":
                self._library.hipGetLastError()  # It would be blamed on the next launch.
            return None
        return start.value or 0, byte_count.value

    def is_blocking(self, stream: int) -> bool:
        flags = c_uint()
        self._call("StreamGetFlags", c_void_p(stream), byref(flags))
        return not flags.value & _NON_BLOCKING

    def new_stream(self, is_blocking: bool) -> torch.cuda.Stream:
        stream = c_void_p()
        self._call("StreamCreateWithFlags", byref(stream), 0 if is_blocking else _NON_BLOCKING)
        return torch.cuda.ExternalStream(stream.value)  # type: ignore[no-untyped-call]

    def load(self, path: Path) -> c_void_p:
        module = c_void_p()
        self.synchronize()  # This makes the process's context, if it has none.
        self._call("ModuleLoad", byref(module), c_char_p(bytes(path)))
        return module

    def kernel(self, module: c_void_p, name: str) -> c_void_p:
        kernel = c_void_p()
        self._call("ModuleGetFunction", byref(kernel), module, name.encode())
        return kernel

    def variable(self, module: c_void_p, name: str) -> tuple[int, int]:
        """Its address and its size."""
        address, byte_count = c_void_p(), c_size_t()
        self._call("ModuleGetGlobal", byref(address), byref(byte_count), module, name.encode())
        return address.value or 0, byte_count.value

    def launch(self, kernel: c_void_p, how: KernelLaunch, arguments: Any, stream: int) -> None:
        # Only CUDA makes a kernel ask for much LDS before it is launched.
        if self._prefix == "cu" and how.lds_bytes > self._lds_limits.get(kernel.value, 0):
            self._call("FuncSetAttribute", kernel, _MAX_DYNAMIC_LDS, how.lds_bytes)
            self._lds_limits[kernel.value] = how.lds_bytes
        if self._prefix == "hip" and max(how.grid[1:]) > _MAX_MODULE_GRID_YZ:
            # This one counts in threads, and like hipLaunchKernel it has no such limit.
            threads = (count * width for count, width in zip(how.grid, how.block, strict=True))
            shape = (*map(c_uint, (*threads, *how.block)), c_size_t(how.lds_bytes))
            unused = (None, None, None, 0)
            self._call(
                "ExtModuleLaunchKernel", kernel, *shape, c_void_p(stream), arguments, *unused
            )
            return
        name = "ModuleLaunchCooperativeKernel" if how.is_cooperative else "ModuleLaunchKernel"
        numbers = map(c_uint, (*how.grid, *how.block, how.lds_bytes))
        self._call(name, kernel, *numbers, c_void_p(stream), arguments, None)

    def unpin_cache(self) -> None:
        """NVIDIA's loads can mark lines of the L2 so that no flush evicts them. AMD's cannot."""
        if self._prefix == "cu":
            self._library.cuCtxResetPersistingL2Cache()

    def _function(self, name: str) -> Any:
        own_name = _CUDA_NAMES.get(name, name) if self._prefix == "cu" else name
        return getattr(self._library, self._prefix + own_name)

    def _call(self, name: str, *arguments: Any) -> None:
        if code := self._function(name)(*arguments):
            raise CannotReplay(f"the runtime's {name} failed with error {code}")
