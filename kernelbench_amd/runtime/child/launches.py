"""The submission's view of its own launches, kept by toolchain/native/launch_hooks.cpp."""

import ctypes
from pathlib import Path
from typing import Any

import torch

from ...build.toolchain.support import BINDER_LIBRARY, LAUNCH_HOOKS_LIBRARY
from ..regions import card_error_code

_OUT_OF_MEMORY = 2  # In both HIP and CUDA.
# With less free than this, a library cannot make its handle, nor the runtime load a kernel.
_FULL_BYTES = 256 << 20


class _LaunchLog(ctypes.Structure):
    _fields_ = (
        ("count", ctypes.c_int64),
        ("skipped_count", ctypes.c_int64),
        ("signature", ctypes.c_uint64),
        ("muted", ctypes.c_int32),
        ("refusal_code", ctypes.c_int32),
        ("refused_grid", ctypes.c_uint32 * 3),
        ("refused_block", ctypes.c_uint32 * 3),
        ("refused_lds_bytes", ctypes.c_uint64),
        ("left_the_stream", ctypes.c_int32),
        ("has_wave_sized_rows", ctypes.c_int32),
        ("refused_bytes", ctypes.c_uint64),
    )


class Launches:
    def __init__(self, support: Path, emulated: bool) -> None:
        # An extension that was built on another machine looks for these in that one's cache.
        ctypes.CDLL(str(support / BINDER_LIBRARY))
        library = ctypes.CDLL(str(support / LAUNCH_HOOKS_LIBRARY))
        self.log = _LaunchLog.in_dll(library, "kb_launch_log")
        self._is_emulated = emulated
        self._unsupported = ctypes.c_char_p()
        self._lane_steps = ctypes.c_uint64()
        if emulated:
            self._unsupported = ctypes.c_char_p.in_dll(library, "kb_unsupported_feature")
            self._lane_steps = ctypes.c_uint64.in_dll(library, "kb_lane_steps")

    def count(self) -> int:
        return int(self.log.count)

    def admit(self, signature: int, lane_steps: int) -> bool:
        """Counts a launch that Python makes, and says whether it is to run."""
        log = self.log
        if log.muted:
            log.skipped_count += 1
            return False
        log.count += 1
        log.signature += signature
        self._lane_steps.value += lane_steps
        return True

    def note_unsupported(self, feature: str) -> None:
        self._unsupported.value = feature.encode()

    def note_refused_allocation(self, _card: int, byte_count: int, *_: int) -> None:
        self.log.refused_bytes = byte_count

    def card_state(self) -> dict[str, Any]:
        """What the card's runtime says after an error."""
        if self._is_emulated:
            return {}
        code = card_error_code()
        is_full = code == _OUT_OF_MEMORY or (
            not code and torch.cuda.mem_get_info()[0] < _FULL_BYTES
        )
        return {"error_code": code, "is_card_full": is_full}

    def reset(self) -> None:
        log = self.log
        log.count = log.skipped_count = log.signature = log.refusal_code = 0
        log.left_the_stream = log.refused_bytes = 0
        self._lane_steps.value = 0

    def report(self) -> dict[str, Any]:
        log, feature = self.log, self._unsupported.value
        refusal = [log.refusal_code, *log.refused_grid, *log.refused_block, log.refused_lds_bytes]
        return {
            "launches": log.count,
            "skipped_launches": log.skipped_count,
            "launch_signature": log.signature,
            "lane_steps": self._lane_steps.value,
            "refusal": refusal if log.refusal_code else None,
            "refused_bytes": log.refused_bytes,
            "has_wave_sized_rows": bool(log.has_wave_sized_rows),
            "unsupported": feature.decode(errors="replace") if feature else None,
        }
