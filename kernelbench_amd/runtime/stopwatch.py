"""Times one call. The reference and the submission use this same code."""

import time
from collections.abc import Callable
from typing import Any, Literal, TypeVar

import torch

_T = TypeVar("_T")
Clock = Literal["device", "wall"]
# More than an MI350X's L2 and Infinity Cache together (288 MiB). torch reports only the L2.
FLUSH_BYTES = 512 << 20
# About a millisecond of work, in which a host that has just woken can queue a whole forward.
_FLUSHES_AHEAD = 8
# Of HIP's events. No launch is shorter.
RESOLUTION_MS = 0.001


class Stopwatch:
    def __init__(self) -> None:
        # Taken before a submission is imported, and from below the layer that Python can patch.
        self._event: Any = torch._C._CudaEventBase
        self._zero = torch._C.TensorBase.zero_
        self._now_s = time.perf_counter
        self._flush_buffer: torch.Tensor | None = None
        self.synchronize = torch._C._cuda_synchronize

    def time_ms(self, call: Callable[[], _T], clock: Clock) -> tuple[_T, float]:
        """By either clock, every stream is idle when this returns."""
        return self._device_ms(call) if clock == "device" else self._wall_ms(call)

    def _device_ms(self, call: Callable[[], _T]) -> tuple[_T, float]:
        """Events see one stream, so this is right only for a call that keeps to the default one."""
        stream = torch.cuda.default_stream()
        start, end = self._event(enable_timing=True), self._event(enable_timing=True)
        # An event is made as it is first recorded, which is not to happen inside the window.
        start.record(stream)
        end.record(stream)
        self.synchronize()
        for _ in range(_FLUSHES_AHEAD):
            self._flush()
        start.record(stream)
        result = call()
        end.record(stream)
        self.synchronize()
        return result, start.elapsed_time(end)

    def _wall_ms(self, call: Callable[[], _T]) -> tuple[_T, float]:
        self._flush()
        self.synchronize()
        started_s = self._now_s()
        result = call()
        self.synchronize()
        return result, (self._now_s() - started_s) * 1000

    def _flush(self) -> None:
        if self._flush_buffer is None:
            self._flush_buffer = torch.empty(FLUSH_BYTES, dtype=torch.uint8, device="cuda")
        self._zero(self._flush_buffer)
