"""The stream that torch gives this thread's work to."""

import ctypes
import functools
import os

import torch

from ...build.toolchain.support import EMULATOR_LIBRARY


def current_stream(device: str) -> int:
    if device == "cpu":
        return loaded_emulator().kb_current_stream() or 0
    return int(torch._C._cuda_getCurrentRawStream(torch._C._cuda_getDevice()))


@functools.cache
def loaded_emulator() -> ctypes.CDLL:
    """It keeps the streams that torch would keep for a card."""
    emulator = ctypes.CDLL(EMULATOR_LIBRARY, os.RTLD_NOLOAD)
    emulator.kb_current_stream.restype = emulator.kb_stream_from_pool.restype = ctypes.c_void_p
    return emulator
