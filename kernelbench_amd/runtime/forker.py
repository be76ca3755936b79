"""Copies of this process as it is now, which start in milliseconds, one at a time.

They are trusted and not confined. A GPU's runtime does not survive a fork, and nor does a pool of
threads, so they are forked from a first copy that does nothing else.
"""

import faulthandler
import importlib
import os
import signal
import socket
import sys
import tempfile
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from ..errors import HarnessError, ignoring_warnings
from .sandbox.channel import Channel
from .sandbox.spec import Ending
from .sandbox.syscalls import PR_SET_PDEATHSIG, prctl

_TAIL_BYTES = 4096


class Forker:
    def __init__(
        self,
        main: Callable[[Channel], None],
        preload: Sequence[str] = (),
        clean_up: Callable[[], None] = lambda: None,
    ) -> None:
        """`clean_up` runs after each copy has ended, even if this process was killed."""
        self._control, theirs = socket.socketpair()
        self._errors = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115 - see `close`
        self._shown_bytes = 0
        with theirs:
            self._pid = _fork(partial(self._serve, theirs, main, preload, clean_up))

    def start(self) -> Channel:
        """The copy before this one has to have been ended."""
        ours, theirs = socket.socketpair()
        with theirs, suppress(OSError):  # Then the copy seems to have died, and `end` says why.
            socket.send_fds(self._control, [b"+"], [theirs.fileno()])
        return Channel(ours)

    def end(self) -> Ending:
        try:
            self._control.send(b"-")
            exit_code = Channel(self._control).receive_reply()["exit_code"]
        except (EOFError, OSError) as error:
            raise HarnessError(
                f"a process of the judge's has died ({self.pass_on_errors().strip()[-300:]}). "
                "Check the machine's memory, then add --kb-resume."
            ) from error
        return Ending(exit_code, None, self.pass_on_errors(), False)

    def pass_on_errors(self) -> str:
        """Prints what the copies have written to stderr since the last call. Returns its end."""
        descriptor = self._errors.fileno()
        count = os.fstat(descriptor).st_size - self._shown_bytes
        written = os.pread(descriptor, count, self._shown_bytes)
        self._shown_bytes += len(written)
        sys.stderr.write(written.decode(errors="replace"))
        return written[-_TAIL_BYTES:].decode(errors="replace")

    def close(self) -> None:
        if not self._errors.closed:
            # A later fork of this process may hold the socket too, so closing it would not do.
            with self._control, suppress(OSError):
                self._control.shutdown(socket.SHUT_RDWR)
            with suppress(ChildProcessError):
                os.waitpid(self._pid, 0)
            self._errors.close()

    def _serve(
        self,
        control: socket.socket,
        main: Callable[[Channel], None],
        preload: Sequence[str],
        clean_up: Callable[[], None],
    ) -> None:
        self._control.close()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        faulthandler.disable()  # pytest's would write to the terminal, past the line below.
        os.dup2(self._errors.fileno(), 2)
        # What the original had not yet flushed is not to be written twice.
        sys.stdout, sys.stderr = (open(n, "w", 1, closefd=False) for n in (1, 2))  # noqa: SIM115

        def become_copy(descriptor: int) -> None:
            prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            control.close()
            os.set_inheritable(descriptor, False)
            main(Channel(socket.socket(fileno=descriptor)))

        with suppress(ConnectionError):
            while descriptors := socket.recv_fds(control, 1, 1)[1]:
                for module in preload:
                    importlib.import_module(module)
                pid = _fork(partial(become_copy, descriptors[0]))
                os.close(descriptors[0])
                with suppress(ConnectionError):
                    control.recv(1)
                os.kill(pid, signal.SIGKILL)
                exit_code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
                clean_up()
                Channel(control).send_reply({"exit_code": exit_code})


def _fork(main: Callable[[], None]) -> int:
    # Ctrl-C is the original's to handle, and would send a new copy back into the original's code.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        with ignoring_warnings():  # Of other threads, which only wait for messages.
            pid = os.fork()
        if pid:
            return pid
        try:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            main()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
