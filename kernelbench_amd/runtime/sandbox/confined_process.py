"""The judge's handle on one confined process."""

import socket
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from ...errors import HarnessError
from .channel import Channel
from .own_time import POLL_S, OwnTimeLimit
from .process_tree import activity
from .spec import Ending

# Covers importing torch from a cold network file system.
_START_TIMEOUT_S = 600
_END_TIMEOUT_S = 120


class Supervision(Protocol):
    """What can be learnt of a process, and done to it, only from outside any confinement."""

    def activity(self, pid: int) -> tuple[float, bool]: ...

    def take_printed(self) -> str: ...

    def end(self) -> Ending: ...


class SupervisorLink:
    def __init__(self, control: socket.socket) -> None:
        control.settimeout(_END_TIMEOUT_S)
        self._control = Channel(control)
        self._ending: Ending | None = None
        self._is_all_taken = False

    def activity(self, pid: int) -> tuple[float, bool]:
        return activity(pid)

    def take_printed(self) -> str:
        if self._ending is None:
            reply = self._ask(lambda control: control.send(b"?"))
            if "exit_code" not in reply:
                return str(reply["printed"])
            self._ending = Ending(**reply)
        was_taken, self._is_all_taken = self._is_all_taken, True
        return "" if was_taken else self._ending.printed

    def end(self) -> Ending:
        if self._ending is None:
            self._ending = Ending(**self._ask(lambda control: control.shutdown(socket.SHUT_WR)))
        return self._ending

    def _ask(self, signal: Callable[[socket.socket], object]) -> dict[str, Any]:
        try:
            signal(self._control.connection)
            return self._control.receive_reply()
        except (EOFError, OSError) as error:
            raise HarnessError(
                "a confined process could not be ended, or its supervisor died. "
                "Check the GPU's driver and the machine's memory, then run again."
            ) from error


class ConfinedProcess:
    """It may read from `given`, and write to `scratch`, which is its home, and to `outbox`."""

    def __init__(
        self,
        folder: Path,
        supervision: Supervision,
        connection: socket.socket,
        before_request: Callable[[], None] = lambda: None,
    ) -> None:
        self.scratch = folder / "scratch"
        self.given = folder / "given"
        self.outbox = folder / "outbox"
        self.connection = connection
        self.supervision = supervision
        self.pid = 0
        self.confinement_gaps: list[str] = []
        self.has_ended = False
        self._before_request = before_request
        self._channel = Channel(connection)

    def await_start(self) -> None:
        self.connection.settimeout(_START_TIMEOUT_S)
        hello = self._channel.receive_reply()
        self.pid, self.confinement_gaps = hello["pid"], hello["confinement_gaps"]

    def limit_time(self, time_limit_s: float) -> None:
        self.time_limit = OwnTimeLimit(lambda: self.supervision.activity(self.pid), time_limit_s)
        self.connection.settimeout(POLL_S)
        self._channel.while_waiting = self.time_limit.poll

    def ask(self, request: object, descriptors: Sequence[int] = ()) -> dict[str, Any]:
        """Raises TimeoutError past the time limit, and EOFError if the process has ended."""
        self.tell(request, descriptors)
        reply = self.listen()
        self.time_limit.stop_waiting()
        return reply

    def tell(self, request: object, descriptors: Sequence[int] = ()) -> None:
        self._before_request()
        self.time_limit.start_waiting()
        self._channel.send_request(request, descriptors)

    def listen(self) -> dict[str, Any]:
        return self._channel.receive_reply()

    def end(self) -> Ending:
        """Kills every process of the child. Its files stay until the `with` block is left."""
        ending = self.supervision.end()
        self.has_ended = True
        return ending
