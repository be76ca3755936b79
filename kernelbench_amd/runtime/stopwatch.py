"""Times work on a card. It runs only in processes that hold no host code of a submission's."""

import time
from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch

Clock = Literal["device", "wall"]
Lap = tuple[Callable[[], object], int]
"""A function that queues work, and about how many launches it makes."""

# More than an MI350X's L2 and Infinity Cache together (288 MiB). torch reports only the L2.
FLUSH_BYTES = 512 << 20
# Of HIP's events. No launch is shorter.
RESOLUTION_MS = 0.001
# What even a slow host needs to queue one launch or operator, and to get going.
_QUEUEING_MS, _WAKING_MS = 0.1, 0.4
_MOST_QUEUED_AFTER = 100
_CALIBRATION_CYCLES = 1_000_000


class Stopwatch:
    def __init__(self) -> None:
        # Cut from the block that a large input has left, the buffer would keep all of it taken.
        torch.cuda.empty_cache()
        self._flush_buffer = torch.empty(FLUSH_BYTES // 4, dtype=torch.int32, device="cuda")
        self._cycles_per_ms = float(_CALIBRATION_CYCLES)
        spin = (lambda: self._hold_card(1), 1)
        self._cycles_per_ms /= max(min(self.device_ms([spin, spin])), RESOLUTION_MS)

    def time_ms(self, laps: Sequence[Lap], clock: Clock) -> float:
        """The wall clock runs between two moments at which every stream is idle."""
        if clock == "device":
            return max(sum(self.device_ms(laps)), RESOLUTION_MS)
        self._flush_buffer.zero_()
        torch.cuda.synchronize()
        started_s = time.perf_counter()
        for queue, _ in laps:
            queue()
        torch.cuda.synchronize()
        return (time.perf_counter() - started_s) * 1000

    def device_ms(self, laps: Sequence[Lap]) -> list[float]:
        """Each lap's time between two events on the default stream.

        The card is held until the host has queued the whole lap, so the host's speed plays no part.
        """
        event: Any = torch.cuda.Event
        events = [(event(enable_timing=True), event(enable_timing=True)) for _ in laps]
        torch.cuda.synchronize()
        for index, ((start, end), (queue, launches)) in enumerate(zip(events, laps, strict=True)):
            self._hold_card(_QUEUEING_MS * (launches + 1) + (0 if index else _WAKING_MS))
            if not index:
                self._flush_buffer.zero_()
            start.record()
            queue()
            end.record()
        self._go_on_queueing(events[-1][1])
        torch.cuda.synchronize()
        return [start.elapsed_time(end) for start, end in events]

    def _go_on_queueing(self, end: Any) -> None:
        """A card is about half a microsecond slower while its host sends it more work.

        In a program, and in Triton's do_bench, the host is doing so.
        """
        spare: Any = torch.cuda.Event(enable_timing=True)  # type: ignore[no-untyped-call]
        one_element = self._flush_buffer[:1]
        for _ in range(_MOST_QUEUED_AFTER):
            if end.query():
                return
            one_element.zero_()
            spare.record()

    def _hold_card(self, time_ms: float) -> None:
        torch.cuda._sleep(int(time_ms * self._cycles_per_ms))  # type: ignore[no-untyped-call]
