"""The stream that torch gives this thread's work to."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Iterator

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
    emulator.kb_has_captures.restype = emulator.kb_is_capture_in_use.restype = ctypes.c_bool
    emulator.hipGetErrorString.restype = ctypes.c_char_p
    return emulator


@contextlib.contextmanager
def working_on(stream: int) -> Iterator[None]:
    """On the cpu target, for the device's own work, which autocast and autograd do not see."""
    earlier, below = current_stream("cpu"), torch._C._AutoDispatchBelowAutograd
    loaded_emulator().kb_set_current_stream(ctypes.c_void_p(stream))
    try:
        with torch._C._DisableAutocast(), below():
            yield
    finally:
        loaded_emulator().kb_set_current_stream(ctypes.c_void_p(earlier))
