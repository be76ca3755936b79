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
from .confined_process import ConfinedProcess, SupervisorLink
from .library_databases import LibraryDatabases
from .library_settings import (
    build_variables,
    library_variables,
    places_named_in,
    without_written_places,
)
from .spec import Permissions, ProcessSpec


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
        inside: Path | None = None,
        has_file_limit: bool = True,
    ) -> Iterator[ConfinedProcess]:
        """Its folders are made `inside` one that no confined process can write to."""
        if self._has_server_died():
            self.close()
            self._start_server()
        folder = Path(tempfile.mkdtemp(dir=inside or cache_folder("jobs")))
        control, their_control = socket.socketpair()
        connection, their_connection = socket.socketpair()
        settings = library_variables()
        databases = LibraryDatabases(settings, folder / "scratch")
        # A process with no card has no use for the copies.
        refresh = databases.refresh if devices else lambda: None
        copies = databases.sqlite_copies if devices else ()
        process = ConfinedProcess(folder, SupervisorLink(control), connection, refresh)
        process.given.mkdir()
        process.outbox.mkdir()
        shared = without_written_places(settings)
        named = places_named_in(self._build_variables | shared)
        access = Permissions(
            readable=(*system_folders(), *named, *readable, process.given),
            writable=(process.scratch, process.outbox, *HARMLESS_DEVICES, *devices),
            hidden=self._hidden,
            has_file_limit=has_file_limit,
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
                process.await_start()
                process.limit_time(time_limit_s)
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
