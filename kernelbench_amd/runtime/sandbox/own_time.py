"""A deadline that other programs cannot use up.

A process's own time is the processor time that it uses, and the time that it spends asleep. The
time that it waits for a free core is left out, so a busy machine causes no time-out.
"""

import os
import time
from collections.abc import Callable

from .syscalls import memfd_create

POLL_S = 0.1
# The emulator's budget of work stops it long before. This is for a meter that has been forged.
_MOST_EMULATED_S = 4 * 3600


class OwnTimeLimit:
    def __init__(self, activity: Callable[[], tuple[float, bool]], limit_s: float) -> None:
        """`activity` gives what `process_tree.activity` does."""
        self.remaining_s = limit_s
        self.meter = open(memfd_create("meter"), "r+b")  # noqa: SIM115 - see `close`
        """Eight bytes, where the emulator adds up its own processor time in nanoseconds."""
        self.meter.truncate(8)
        self._activity = activity
        self._counted_s = activity()[0]
        self._polled_at_s = time.monotonic()

    def start_waiting(self) -> None:
        self._polled_at_s = time.monotonic()

    def poll(self) -> None:
        """Call it while waiting for the process. Raises TimeoutError once its time is used up."""
        if time.monotonic() - self._polled_at_s < POLL_S:
            return
        self._polled_at_s = time.monotonic()
        used_s, is_running = self._since_last_look()
        self.remaining_s -= used_s if is_running else max(used_s, POLL_S)
        if self.remaining_s < 0:
            raise TimeoutError

    def stop_waiting(self) -> None:
        self.remaining_s -= self._since_last_look()[0]

    def close(self) -> None:
        self.meter.close()

    def _since_last_look(self) -> tuple[float, bool]:
        processor_s, is_running = self._activity()
        before_s = self._counted_s
        emulated_s = int.from_bytes(os.pread(self.meter.fileno(), 8, 0), "little") / 1e9
        self._counted_s = processor_s - min(emulated_s, _MOST_EMULATED_S)
        # The meter lags a little. A larger drop, as when a process ends unseen, gives nothing back.
        return max(self._counted_s - before_s, -POLL_S), is_running
