"""Pairs the handles that extensions launch with the device code that the judge built."""

import ctypes
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import torch

from ...build.toolchain.device_code import ArgumentSizes, module_name
from ...build.toolchain.resource_report import KernelResources
from ..plans.allocations import Allocation, Allocations
from ..plans.recording import Kernel
from ..plans.thread_stream import loaded_emulator
from ..tensors.addresses import bytes_at


class LoadedKernels:
    def __init__(self, hooks: ctypes.CDLL, device: str, allocations: Allocations) -> None:
        self.by_handle: dict[int, Kernel] = {}
        self._device = device
        self._allocations = allocations
        self._take_kernels, self._variables = hooks.kb_take_kernels, hooks.kb_variables
        self._take_kernels.restype = self._variables.restype = ctypes.c_char_p
        self._set_argument_sizes = hooks.kb_set_argument_sizes
        self._unopened: list[tuple[int, str, bytes]] = []

    def add(
        self,
        library: Path,
        built: list[ArgumentSizes],
        exported_variables: list[str],
        resources: list[KernelResources],
    ) -> None:
        """The library has just been loaded. Its sources have registered in their order."""
        registered: dict[int, dict[int, str]] = defaultdict(dict)
        for line in self._take_kernels().decode().splitlines():
            module, handle, name = line.split()
            registered[int(module)][int(handle)] = name
        by_name = {str(kernel["name"]): kernel for kernel in resources}
        unpaired = dict(enumerate(built))
        exported = f" {' '.join(exported_variables)} ".encode()
        for module_handle, names in registered.items():
            fitting = (i for i, sizes in unpaired.items() if sizes.keys() & set(names.values()))
            if (index := next(fitting, None)) is None:
                continue
            sizes, module = unpaired.pop(index), module_name(library.name, index)
            self._unopened.append((module_handle, module, exported))
            for address, name in names.items():
                if name in sizes:
                    self.by_handle[address] = Kernel(
                        module, name, padding=[p for _, p in sizes[name]]
                    )
                    array = (ctypes.c_uint32 * len(sizes[name]))(*(n for n, _ in sizes[name]))
                    self._set_argument_sizes(ctypes.c_void_p(address), array, len(array))
                    if self._device == "cpu" and (used := by_name.get(torch._C._demangle(name))):
                        counts = (used.get(kind, 0) for kind in ("vgprs", "agprs", "sgprs"))
                        loaded_emulator().kb_set_registers(ctypes.c_void_p(address), *counts)

    def find_variables(self) -> None:
        """This needs the card, so it waits until an extension first uses that."""
        while self._unopened:
            handle, module, exported = self._unopened.pop()
            variables = []
            for line in self._variables(ctypes.c_void_p(handle), exported).decode().splitlines():
                address, byte_count, name = line.split()
                found = Allocation(int(address), int(byte_count), variable=(module, name))
                if found.address and found.byte_count:
                    self._allocations.add(found)
                    as_loaded = bytes_at(found.address, found.byte_count, self._device).clone()
                    variables.append((found, as_loaded))
            for address, kernel in self.by_handle.items():
                if kernel.module == module:
                    self.by_handle[address] = replace(kernel, variables=variables)
