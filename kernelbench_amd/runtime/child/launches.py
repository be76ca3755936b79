"""The child process's own account of its launches, kept by toolchain/native/launch_hooks.cpp.

The submission can rewrite it. So it only ever explains a failure, and never earns a pass.
"""

import ctypes
from pathlib import Path
from typing import Any

import torch

from ...build.toolchain.support import BINDER_LIBRARY, LAUNCH_HOOKS_LIBRARY


class _LaunchLog(ctypes.Structure):
    _fields_ = (
        ("count", ctypes.c_int64),
        ("signature", ctypes.c_uint64),
        ("muted", ctypes.c_int32),
        ("refusal_code", ctypes.c_int32),
        ("refused_grid", ctypes.c_uint32 * 3),
        ("refused_block", ctypes.c_uint32 * 3),
        ("refused_lds_bytes", ctypes.c_uint64),
        ("has_wave_sized_rows", ctypes.c_int32),
        ("refused_bytes", ctypes.c_uint64),
    )


class Launches:
    def __init__(self, support: Path, emulated: bool) -> None:
        # An extension that was built on another machine looks for these in that one's cache.
        ctypes.CDLL(str(support / BINDER_LIBRARY))
        self.hooks = ctypes.CDLL(str(support / LAUNCH_HOOKS_LIBRARY))
        self.log = _LaunchLog.in_dll(self.hooks, "kb_launch_log")
        self._unsupported, self._kernel_limit = ctypes.c_char_p(), ctypes.c_char_p()
        self._lane_steps = ctypes.c_uint64()
        if emulated:
            self._unsupported = ctypes.c_char_p.in_dll(self.hooks, "kb_unsupported_feature")
            self._kernel_limit = ctypes.c_char_p.in_dll(self.hooks, "kb_kernel_limit")
            self._lane_steps = ctypes.c_uint64.in_dll(self.hooks, "kb_lane_steps")

    def add(self, count: int, signature: int, lane_steps: int = 0) -> None:
        """For launches that the hooks do not see."""
        self.log.count += count
        self.log.signature += signature
        self._lane_steps.value += lane_steps

    def note_unsupported(self, feature: str) -> None:
        self._unsupported.value = feature.encode()

    def note_refused_allocation(self, _card: int, byte_count: int, *_: int) -> None:
        self.log.refused_bytes = byte_count

    def reset(self) -> None:
        log = self.log
        log.count = log.signature = log.refusal_code = log.refused_bytes = 0
        self._lane_steps.value = 0

    def report(self) -> dict[str, Any]:
        log, feature = self.log, self._unsupported.value
        refusal = [log.refusal_code, *log.refused_grid, *log.refused_block, log.refused_lds_bytes]
        return {
            "launches": log.count,
            "launch_signature": log.signature,
            "lane_steps": self._lane_steps.value,
            "refusal": refusal if log.refusal_code else None,
            "kernel_limit": self._limit_passed() if log.refusal_code else None,
            "refused_bytes": log.refused_bytes,
            "has_wave_sized_rows": bool(log.has_wave_sized_rows),
            "unsupported": feature.decode(errors="replace") if feature else None,
        }

    def _limit_passed(self) -> str:
        symbol, _, limit = (self._kernel_limit.value or b"").decode(errors="replace").partition(" ")
        name = torch._C._demangle(symbol) if symbol.startswith("_Z") else symbol
        name = name.replace("(anonymous namespace)::", "").removeprefix("void ")
        return f"{name.partition('(')[0]} {limit}".strip()
