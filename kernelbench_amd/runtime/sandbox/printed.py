"""What a child prints. All of it is read, so that the child never waits, and little is kept."""

import contextlib
import os

_TAIL_BYTES = 4096
_START_BYTES, _END_BYTES = 3072, 1024
# No pipe holds more.
_PIPE_BYTES = 1 << 20


class Printed:
    def __init__(self, pipe: int) -> None:
        os.set_blocking(pipe, False)
        self._pipe = pipe
        self._tail = b""
        # Of what has not been taken yet.
        self._start = b""
        self._byte_count = 0

    @property
    def tail(self) -> str:
        return self._tail.decode(errors="replace")

    def read(self) -> bool:
        """False once nothing more can come."""
        with contextlib.suppress(BlockingIOError):
            chunk = os.read(self._pipe, _PIPE_BYTES)
            self._tail = (self._tail + chunk)[-_TAIL_BYTES:]
            self._start += chunk[: _START_BYTES + _END_BYTES - len(self._start)]
            self._byte_count += len(chunk)
            return bool(chunk)
        return True

    def take(self) -> str:
        """All since the last call, without its middle if it is long."""
        self.read()
        text = self._start
        if self._byte_count > len(text):
            start, end = text[:_START_BYTES], self._tail[-_END_BYTES:]
            # By whole lines, where there are any.
            start, end = start.rpartition(b"\n")[0] or start, end.partition(b"\n")[2] or end
            left_out = self._byte_count - len(start) - len(end)
            text = start + f"\n[... {left_out:,} bytes left out ...]\n".encode() + end
        self._start, self._byte_count = b"", 0
        return text.decode(errors="replace")
