"""A deadline that other programs cannot use up.

A process's own time is the processor time that it uses, and the time that it spends asleep. The
time that it waits for a free core is left out, so a busy machine causes no time-out.
"""

import time
from collections.abc import Callable

from .process_tree import activity

POLL_S = 0.1


class OwnTimeLimit:
    def __init__(self, pid: int, limit_s: float) -> None:
        self.remaining_s = limit_s
        self.uncounted_s: Callable[[], float] = lambda: 0.0
        """How much of the processor time so far was the emulator's, and not the process's own."""
        self._pid = pid
        self._counted_s = activity(pid)[0]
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

    def _since_last_look(self) -> tuple[float, bool]:
        processor_s, is_running = activity(self._pid)
        before_s = self._counted_s
        # The sum drops when a process ends that nobody waits for, which gives no time back.
        self._counted_s = processor_s - self.uncounted_s()
        return max(self._counted_s - before_s, -POLL_S), is_running
