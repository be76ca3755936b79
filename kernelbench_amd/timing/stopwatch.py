"""Times one call with device events. The reference and the candidate use this same code."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

_T = TypeVar("_T")
# More than an MI350X's L2 and Infinity Cache together (288 MiB). torch reports only the L2.
FLUSH_BYTES = 512 << 20


class Stopwatch:
    def __init__(self) -> None:
        # Taken before a submission is imported, and from below the layer that Python can patch.
        self._event: Any = torch._C._CudaEventBase
        self._synchronize = torch._C._cuda_synchronize
        self._zero = torch._C.TensorBase.zero_
        self._flush_buffer: torch.Tensor | None = None

    def time_ms(self, call: Callable[[], _T]) -> tuple[_T, float]:
        if self._flush_buffer is None:
            self._flush_buffer = torch.empty(FLUSH_BYTES, dtype=torch.uint8, device="cuda")
        stream = torch.cuda.default_stream()
        start, end = self._event(enable_timing=True), self._event(enable_timing=True)
        self._zero(self._flush_buffer)
        # An event sees one stream, so the whole device is fenced at both ends.
        self._synchronize()
        start.record(stream)
        result = call()
        self._synchronize()
        end.record(stream)
        end.synchronize()
        return result, start.elapsed_time(end)
