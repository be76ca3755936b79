"""A sandbox whose fork server also serves the forks of the process that started it."""

import select
import socket

from .sandbox.client import Sandbox


class SharedSandbox(Sandbox):
    def adopt(self) -> None:
        """For a fork, which would take the server for dead as it is not a child of its own."""
        self._server = _InheritedServer(self._requests)  # type: ignore[assignment]


class _InheritedServer:
    """What a sandbox asks of a `Popen`. Ending the server is left to its parent."""

    def __init__(self, requests: socket.socket) -> None:
        self._hang_up = select.poll()
        self._hang_up.register(requests, select.POLLHUP)

    def poll(self) -> int | None:
        return 1 if self._hang_up.poll(0) else None

    def kill(self) -> None:
        pass

    def wait(self) -> None:
        pass
