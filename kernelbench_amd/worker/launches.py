"""The candidate's view of its own launches, kept by toolchain/native/launch_hooks.cpp."""

import ctypes
from pathlib import Path
from typing import Any

import torch

from ..toolchain.support import LAUNCH_HOOKS_LIBRARY


class _LaunchLog(ctypes.Structure):
    _fields_ = (
        ("count", ctypes.c_int64),
        ("muted", ctypes.c_int32),
        ("refusal_code", ctypes.c_int32),
        ("refused_grid", ctypes.c_uint32 * 3),
        ("refused_block", ctypes.c_uint32 * 3),
        ("refused_lds_bytes", ctypes.c_uint64),
    )


class Launches:
    def __init__(self, support: Path, emulated: bool) -> None:
        library = ctypes.CDLL(str(support / LAUNCH_HOOKS_LIBRARY))
        self._log = _LaunchLog.in_dll(library, "kb_launch_log")
        self._unsupported = ctypes.c_char_p()
        if emulated:
            self._unsupported = ctypes.c_char_p.in_dll(library, "kb_unsupported_feature")
        else:
            self._follow_graphs()

    def reset(self, muted: bool) -> None:
        self._log.count = self._log.refusal_code = 0
        self._log.muted = muted

    def report(self) -> dict[str, Any]:
        log, feature = self._log, self._unsupported.value
        refusal = [log.refusal_code, *log.refused_grid, *log.refused_block, log.refused_lds_bytes]
        return {
            "launches": log.count,
            "refusal": refusal if log.refusal_code else None,
            "unsupported": feature.decode(errors="replace") if feature else None,
        }

    def _follow_graphs(self) -> None:
        """torch replays a graph from its own library, out of the hooks' sight."""
        log = self._log
        graph: Any = torch.cuda.CUDAGraph
        begin, end, replay = graph.capture_begin, graph.capture_end, graph.replay

        def capture_begin(self: Any, *args: Any, **kwargs: Any) -> None:
            self._launches_before = log.count
            begin(self, *args, **kwargs)

        def capture_end(self: Any) -> None:
            end(self)
            self._own_launches = log.count - self._launches_before

        def counted_replay(self: Any) -> None:
            if not (log.muted and self._own_launches):
                replay(self)
                log.count += self._own_launches

        graph.capture_begin, graph.capture_end = capture_begin, capture_end
        graph.replay = counted_replay
