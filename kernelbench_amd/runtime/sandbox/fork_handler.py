"""Runs code in a forked child before any library's own fork handler does.

Landlock, seccomp and capabilities hold for the calling thread and for those that it starts later.
rocprofiler-sdk, which ROCm's torch loads, starts a thread from its handler, before `fork` returns.
A child's handlers run in the order of their registration, so the first can confine them all.
"""

import ctypes
import os
from collections.abc import Callable

_libc = ctypes.CDLL(None)


class FirstForkHandler:
    """It is first only if it is made before the libraries are loaded."""

    def __init__(self) -> None:
        self._pending: list[Callable[[], None]] = []
        self._callback = ctypes.CFUNCTYPE(None)(self._run_pending)
        # This is pthread_atfork, with any address to stand for the library that owns the handler.
        _libc["__register_atfork"](None, None, self._callback, self._callback)

    def fork(self, first: Callable[[], None]) -> int:
        """As `os.fork`, from a process with one Python thread. `first` must not raise."""
        self._pending.append(first)
        if pid := os.fork():
            self._pending.clear()
            return pid
        self._run_pending()  # Even if the handler could not be registered.
        # This removes the handler, which would wait for the GIL for ever if native code forked.
        _libc["__cxa_finalize"](self._callback)
        return 0

    def _run_pending(self) -> None:
        if self._pending:
            self._pending.pop()()
