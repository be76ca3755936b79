"""Evaluations in workers of their own on this machine.

A worker seeds torch, sets its precision flags and may lose its card. A program that trains or
searches must feel none of that, and its own autocast or default dtype must move no verdict.

No library's pool will do. A busy worker of loky's or execnet's outlives a killed parent, and so
keeps the card. In loky one death fails every item, and pebble, unless it forks, runs the caller's
`__main__` again.
"""

import os
import queue
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from ..errors import JUDGE_CRASHED, HarnessError, UsageError
from ..files.cache import Progress
from ..results import Result, has_lost_card
from ..runtime.sandbox.allowlists import import_path, python_calling
from ..settings import Settings
from ..submissions.submission import Submission
from ..tasks.task import Task
from .local import LocalExecutor


class ProcessExecutor:
    def __init__(
        self, settings: Settings, progress: Progress, hidden: Sequence[Path], processes: int
    ) -> None:
        self._workers = [
            _WorkerProcess((settings, hidden, processes), progress) for _ in range(processes)
        ]
        # The worker that was used last has its caches warm.
        self._idle: queue.LifoQueue[_WorkerProcess] = queue.LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self.capacity = processes
        self._threads = ThreadPoolExecutor(processes)
        try:
            self.where: dict[str, str] = self._ask("where")
        except BaseException:
            self.close()
            raise

    def set_up(self) -> None:
        self._ask("set_up")

    def submit(self, task: Task, submission: Submission, settings: Settings) -> Future[Result]:
        return self._threads.submit(self._ask, "evaluate", task, submission, settings)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.kill()
        self._threads.shutdown()
        for worker in self._workers:
            worker.stop()

    def _ask(self, *request: object) -> Any:
        worker = self._idle.get()
        try:
            return worker.ask(request)
        finally:
            self._idle.put(worker)


class _WorkerProcess:
    """Its process starts when it is first needed, and again after it has died."""

    def __init__(self, arguments: tuple[object, ...], progress: Progress) -> None:
        self._arguments = arguments
        self._progress = progress
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._is_killed = False
        self._lock = threading.Lock()

    def ask(self, request: tuple[object, ...]) -> Any:
        try:
            connection = self._connection()
            connection.send(request)
            while isinstance(answer := connection.recv(), str):
                self._progress(answer)
        except (EOFError, OSError) as error:
            self.stop()
            raise HarnessError(JUDGE_CRASHED) from error
        except BaseException:
            self.stop()
            raise
        if isinstance(answer, Exception):
            self.stop()
            raise answer
        if isinstance(answer, Result) and has_lost_card(answer):
            self.stop()
        return answer

    def kill(self) -> None:
        """For good, and from any thread. What it confined ends with it."""
        with self._lock:
            self._is_killed = True
            if self._running:
                self._running[0].kill()

    def stop(self) -> None:
        with self._lock:
            if self._running:
                process, connection = self._running
                process.kill()
                process.wait()
                connection.close()
            self._running = None

    def _connection(self) -> Connection:
        with self._lock:
            if self._is_killed:
                raise CancelledError
            if self._running is None:
                ours, theirs = socket.socketpair()
                with theirs:
                    process = subprocess.Popen(
                        [*python_calling(serve, import_path()), str(theirs.fileno())],
                        stdin=subprocess.DEVNULL,
                        pass_fds=[theirs.fileno()],
                        # Ctrl-C is the calling program's to handle.
                        start_new_session=True,
                    )
                self._running = process, Connection(ours.detach())
                self._running[1].send(self._arguments)
            return self._running[1]


def serve() -> None:
    """A worker's process. Both ends are ours, so they may use pickle."""
    connection = Connection(int(sys.argv[2]))
    os.set_inheritable(connection.fileno(), False)
    requests: queue.Queue[Any] = queue.Queue()

    def listen() -> None:
        with suppress(EOFError, OSError):
            while True:
                requests.put(connection.recv())
        os._exit(0)  # Even in the middle of an evaluation: nobody waits for it now.

    threading.Thread(target=listen, daemon=True).start()
    settings, hidden, processes = requests.get()
    try:
        executor = LocalExecutor(settings, connection.send, hidden, processes)
        while True:
            kind, *arguments = requests.get()
            if kind == "set_up":
                executor.set_up()
            is_evaluation = kind == "evaluate"
            connection.send(
                executor.submit(*arguments).result() if is_evaluation else executor.where
            )
    except (UsageError, HarnessError) as error:
        connection.send(error)
        requests.get()
