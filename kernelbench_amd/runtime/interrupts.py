"""Ctrl-C waits for a moment at which it can be caught."""

import signal
import sys
import threading
import traceback
from types import FrameType


def hold_interrupts() -> None:
    """A program that is started meanwhile inherits the hold, so it cannot die half started."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


def accept_interrupts() -> None:
    """Ends a hold. From now on KeyboardInterrupt is raised between imports, not within one."""
    is_default = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if is_default and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, _interrupt)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])


def _interrupt(number: int, frame: FrameType | None) -> None:
    # torch's import swallows the exception, turns it into another, or aborts on it.
    imports = [f for f, _ in traceback.walk_stack(frame) if f.f_code.co_name == "_find_and_load"]

    def raise_after_import(current: FrameType, event: str, _argument: object) -> None:
        if event == "return" and current is imports[-1]:
            raise KeyboardInterrupt

    if number in signal.pthread_sigmask(signal.SIG_BLOCK, []):
        # A thread without the hold took it. It now waits for this one.
        signal.raise_signal(number)
    elif imports and sys.getprofile() is None:
        sys.setprofile(raise_after_import)
    else:
        # A second Ctrl-C does not wait, as the import may never end.
        sys.setprofile(None)
        raise KeyboardInterrupt
