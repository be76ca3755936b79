"""The HIP or CUDA libraries that torch has loaded, for the calls that torch does not offer."""

import ctypes
from contextlib import suppress
from functools import cache
from typing import Any

import torch

from ..errors import HarnessError
from ..files.programs import loaded_library

_OUT_OF_MEMORY = 2  # In both HIP and CUDA.
# With less free than this, a library cannot make its handle, nor the runtime load a kernel.
_FULL_BYTES = 256 << 20


@cache
def gpu_runtime() -> tuple[ctypes.CDLL, str]:
    """The library, and the prefix of its functions."""
    name, prefix = ("amdhip64", "hip") if torch.version.hip else ("cudart", "cuda")
    if (path := loaded_library(name)) is None:
        raise HarnessError(f"torch has not loaded lib{name}. Install one of torch's own builds.")
    return ctypes.CDLL(str(path)), prefix


@cache
def gpu_driver() -> tuple[ctypes.CDLL, str]:
    """For modules and virtual memory, which CUDA keeps apart from its runtime."""
    return gpu_runtime() if torch.version.hip else (ctypes.CDLL("libcuda.so.1"), "cu")


def card_state() -> dict[str, Any]:
    """What the card's runtime says after an error, as part of a reply."""
    code = 0
    with suppress(HarnessError):
        library, prefix = gpu_runtime()
        code = getattr(library, f"{prefix}DeviceSynchronize")()
    is_full = code == _OUT_OF_MEMORY or (not code and torch.cuda.mem_get_info()[0] < _FULL_BYTES)
    return {"error_code": code, "is_card_full": is_full}
