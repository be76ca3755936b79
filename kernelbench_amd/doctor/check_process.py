"""The process that runs the checks. A card may hang it or abort it, and another then goes on."""

import importlib
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from tempfile import TemporaryFile
from typing import NoReturn

from ..errors import HarnessError, UsageError
from ..failures import Failure
from ..files.cache import Progress
from ..files.text import describe_exception
from ..runtime.sandbox.syscalls import PR_SET_PDEATHSIG, prctl
from ..settings import Settings
from .check_list import MachineCheck
from .check_outcome import REPORT_IT, CheckOutcome, failed, skipped
from .testbed import Testbed

_PATIENCE_S = 5
_POLL_S = 0.05


class CheckProcess:
    def __init__(self, settings: Settings, folder: Path, names: list[str]) -> None:
        """`names` are the checks of the whole run, and `folder` lasts as long as it does."""
        self._output = TemporaryFile()  # noqa: SIM115 - lives as long as the process
        self._output_bytes = 0
        self._ending: str | None = None
        self._connection, theirs = Pipe()
        sys.stdout.flush()
        # Not multiprocessing's, which at exit waits for ever for one that is stuck in a driver.
        self._pid = os.fork()
        if not self._pid:
            self._connection.close()
            _main(self._output.fileno(), lambda: _serve(theirs, settings, folder, names))
        theirs.close()

    def run(self, check: MachineCheck, deadline_s: float, progress: Progress) -> CheckOutcome:
        """The log includes all that the process printed meanwhile."""
        try:
            outcome = self._ask(check, deadline_s, progress)
        except TimeoutError:
            self.kill()
            cure = f"{check.cure_if_late} On a slow machine, raise --budget."
            outcome = failed(f"it had not finished after {deadline_s:.3g} s", cure)
        except (EOFError, ConnectionError):
            self._wait()
            cure = (
                "Look in `dmesg` for a reset of the card or a lack of memory. If there is none, "
                "attach the report file to a bug report."
            )
            outcome = failed(f"the judge's own process {self._ending or 'stopped'}", cure)
        return replace(outcome, log="\n".join(filter(None, (outcome.log, self._new_output()))))

    def close(self) -> None:
        self._connection.close()
        self._wait()
        self.kill()
        self._output.close()

    def kill(self) -> None:
        """Its confined processes end when it does, and its compilers are in its group."""
        if self._ending is None:
            with suppress(ProcessLookupError):
                os.killpg(self._pid, signal.SIGKILL)
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)
            self._wait()
            self._ending = self._ending or "is stuck"

    def _ask(self, check: MachineCheck, deadline_s: float, progress: Progress) -> CheckOutcome:
        end_s = time.monotonic() + deadline_s
        self._connection.send(check)
        shown = set()
        while (left_s := end_s - time.monotonic()) > 0 and self._connection.poll(left_s):
            if isinstance(message := self._connection.recv(), CheckOutcome):
                return message
            # Builds that run side by side all wait for the same set-up, and each says so.
            if message not in shown:
                shown.add(message)
                progress(message)
        raise TimeoutError

    def _wait(self) -> None:
        end_s = time.monotonic() + _PATIENCE_S
        while self._ending is None and time.monotonic() < end_s:
            pid, status = os.waitpid(self._pid, os.WNOHANG)
            if not pid:
                time.sleep(_POLL_S)
            elif (code := os.waitstatus_to_exitcode(status)) < 0:
                self._ending = f"was ended by signal {-code} ({signal.strsignal(-code)})"
            else:
                self._ending = f"exited with code {code}"

    def _new_output(self) -> str:
        descriptor, start = self._output.fileno(), self._output_bytes
        self._output_bytes = os.fstat(descriptor).st_size
        data = os.pread(descriptor, self._output_bytes - start, start)
        return data.decode(errors="replace").strip()


def _main(output: int, serve: Callable[[], None]) -> NoReturn:
    try:
        # Ctrl-C is for the process that writes the report.
        os.setsid()
        prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        os.dup2(output, 1)
        os.dup2(output, 2)
        serve()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _serve(connection: Connection, settings: Settings, folder: Path, names: list[str]) -> None:
    sending = threading.Lock()

    def send(message: str | CheckOutcome) -> None:
        with sending:
            connection.send(message)

    with closing(Testbed(settings, folder, names, send)) as testbed, suppress(EOFError):
        while True:
            outcome = _outcome_of(connection.recv(), testbed)
            sys.stdout.flush()
            send(outcome)


def _outcome_of(check: MachineCheck, testbed: Testbed) -> CheckOutcome:
    try:
        if check.needs_card and not testbed.target.is_gpu:
            return skipped("it needs a card, and the cpu target uses none")
        module, _, name = check.function.partition(":")
        function = getattr(importlib.import_module(f"{__package__}.checks.{module}"), name)
        outcome: CheckOutcome = function(testbed)
        return outcome
    except (UsageError, HarnessError, Failure) as error:
        cure = "Mend what that message names, or else attach the report file to a bug report."
        return failed(str(error), cure, error.log if isinstance(error, Failure) else "")
    except Exception as error:
        return failed(describe_exception(error), REPORT_IT, traceback.format_exc())
