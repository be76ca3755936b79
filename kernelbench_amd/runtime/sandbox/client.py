"""The judge's handle on the fork server and on its children."""

import contextlib
import os
import select
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...errors import HarnessError
from ...files.cache import cache_folder, cache_root
from . import server
from .allowlists import (
    HARMLESS_DEVICES,
    import_path,
    python_calling,
    scrubbed_environment,
    system_folders,
)
from .channel import Channel
from .library_databases import LibraryDatabases
from .library_settings import (
    build_variables,
    library_variables,
    places_named_in,
    without_written_places,
)
from .own_time import POLL_S, OwnTimeLimit
from .spec import Ending, Permissions, ProcessSpec

# Covers importing torch from a cold network file system.
_START_TIMEOUT_S = 600
_END_TIMEOUT_S = 120


class ConfinedProcess:
    """A running, confined process. It may write to `scratch` and read from `given`."""

    def __init__(
        self,
        folder: Path,
        control: socket.socket,
        connection: socket.socket,
        before_request: Callable[[], None],
    ) -> None:
        self.scratch = folder / "scratch"
        self.given = folder / "given"
        self.confinement_gaps: list[str] = []
        self._before_request = before_request
        self._control = Channel(control)
        self._channel = Channel(connection)
        self._ending: Ending | None = None

    def await_start(self, time_limit_s: float) -> None:
        self._channel.connection.settimeout(_START_TIMEOUT_S)
        hello = self._channel.receive_reply()
        self.confinement_gaps = hello["confinement_gaps"]
        self.time_limit = OwnTimeLimit(hello["pid"], time_limit_s)
        self._channel.connection.settimeout(POLL_S)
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

    @property
    def has_ended(self) -> bool:
        return self._ending is not None

    def end(self) -> Ending:
        """Kills every process of the child. Its files stay until the `with` block is left."""
        if self._ending is None:
            try:
                self._control.connection.shutdown(socket.SHUT_WR)
                self._control.connection.settimeout(_END_TIMEOUT_S)
                reply = self._control.receive_reply()
            except (EOFError, OSError) as error:
                raise HarnessError(
                    "a confined process could not be ended, or its supervisor died. "
                    "Check the GPU's driver and the machine's memory, then run again."
                ) from error
            self._ending = Ending(**reply)
        return self._ending


class Sandbox:
    """A fork server, which starts in the background and has `preload` imported for its children."""

    def __init__(
        self, preload: Sequence[str], hidden: Sequence[Path] = (), huge_pages: bool = False
    ) -> None:
        self._preload = preload
        # These stay as they are now, since the compiler's identity is settled once too.
        self._build_variables = build_variables()
        # A library may read its variables as it is loaded, which is before any child starts.
        self._first_settings = without_written_places(library_variables())
        self._environment = scrubbed_environment() | self._build_variables | self._first_settings
        if huge_pages:
            self._environment["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1"
        self._hidden = (*hidden, cache_root(), Path.home(), Path.cwd())
        self._start_server()

    def close(self) -> None:
        self._requests.close()
        if os.getpid() == self._servers_parent:
            self._server.kill()
            self._server.wait()
        self._server_log.close()

    def preload(self, module: str) -> None:
        """For later children. A server that has died is restarted by the next one, without it."""
        with contextlib.suppress(OSError):
            self._requests.send(module.encode())

    @contextlib.contextmanager
    def start(
        self,
        main: Callable[[Channel], None],
        *,
        time_limit_s: float,
        memory_limit_bytes: int,
        readable: Sequence[Path] = (),
        devices: Sequence[Path] = (),
        environment: Mapping[str, str] | None = None,
    ) -> Iterator[ConfinedProcess]:
        if self._has_server_died():
            self.close()
            self._start_server()
        folder = Path(tempfile.mkdtemp(dir=cache_folder("jobs")))
        control, their_control = socket.socketpair()
        connection, their_connection = socket.socketpair()
        settings = library_variables()
        databases = LibraryDatabases(settings, folder / "scratch")
        # A process with no card has no use for the copies.
        refresh = databases.refresh if devices else lambda: None
        copies = databases.sqlite_copies if devices else ()
        process = ConfinedProcess(folder, control, connection, refresh)
        process.given.mkdir()
        shared = without_written_places(settings)
        named = places_named_in(self._build_variables | shared)
        access = Permissions(
            readable=(*system_folders(), *named, *readable, process.given),
            writable=(process.scratch, *HARMLESS_DEVICES, *devices),
            hidden=self._hidden,
        )
        variables = {
            **{name: str(process.scratch / name) for name in settings.keys() - shared.keys()},
            **shared,
            **databases.variables,
            **(environment or {}),
            # The fork server may have imported Triton, which then noted the server's own home.
            **dict.fromkeys(("HOME", "TMPDIR", "TRITON_HOME"), str(process.scratch)),
        }
        unset = tuple(self._first_settings.keys() - variables.keys())
        spec = ProcessSpec(main, folder, access, variables, unset, memory_limit_bytes, copies)
        with control, connection, contextlib.closing(databases):
            try:
                with their_control, their_connection:
                    theirs = [their_control.fileno(), their_connection.fileno()]
                    socket.send_fds(self._requests, [b"+"], theirs)
                Channel(control).send_request(spec)
                process.await_start(time_limit_s)
            except (EOFError, OSError) as error:
                shutil.rmtree(folder, ignore_errors=True)
                raise self._failure_to_start(process) from error
            try:
                yield process
            finally:
                process.time_limit.close()
                process.end()
                # The supervisor does so too, but later than a check for free disk space.
                shutil.rmtree(folder, ignore_errors=True)

    def _has_server_died(self) -> bool:
        """By its socket, since a fork of the process that started it may be the one that asks."""
        hang_up = select.poll()
        hang_up.register(self._requests, select.POLLHUP)
        return bool(hang_up.poll(0))

    def _start_server(self) -> None:
        self._servers_parent = os.getpid()
        self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._server_log = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the server
        arguments = [str(theirs.fileno()), *self._preload]
        with theirs:
            self._server = subprocess.Popen(
                [*python_calling(server.main, import_path()), *arguments],
                env=self._environment,
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=self._server_log,
                stderr=self._server_log,
                pass_fds=[theirs.fileno()],
                # Ctrl-C is the judge's to handle; when it goes, everything here follows.
                start_new_session=True,
            )

    def _failure_to_start(self, process: ConfinedProcess) -> HarnessError:
        self._server_log.seek(0)
        output = self._server_log.read().decode(errors="replace")
        with contextlib.suppress(HarnessError):
            output += process.end().output_tail
        return HarnessError(
            "a confined process could not be started; `kernelbench-amd doctor` checks this "
            f"machine. It said:\n{output[-2000:]}"
        )
