"""Where evaluations run: in this process, in others, or on Ray. No torch is imported here."""

import importlib.util
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol

from ..errors import UsageError
from ..files.cache import Progress
from ..results import Result
from ..settings import Settings
from ..submissions.submission import Submission
from ..tasks.task import Task
from .ray_connection import connected

EXECUTORS = ("local", "ray")


class Executor(Protocol):
    capacity: int
    """How many evaluations keep all of it busy."""

    @property
    def where(self) -> dict[str, str]:
        """The target, device and arch that every row names."""

    def set_up(self) -> None:
        """Does now the one-off work that evaluations would otherwise do as they need it."""

    def submit(self, task: Task, submission: Submission, settings: Settings) -> Future[Result]:
        """`settings` name the target that the executor was opened for."""

    def close(self) -> None:
        """Cancels what has not finished."""


def open_executor(
    name: str,
    settings: Settings,
    progress: Progress,
    hidden: Sequence[Path],
    processes: int = 1,
    is_apart: bool = False,
) -> Executor:
    """No submission can read the folders in `hidden`. `processes` open one on this machine.

    With `is_apart`, no worker runs in this process, and a local executor starts them all itself.
    """
    if name == "local" and is_apart:
        from .processes import ProcessExecutor

        return ProcessExecutor(settings, progress, hidden, processes)
    if name == "local":
        from .local import LocalExecutor

        return LocalExecutor(settings, progress, hidden, processes)
    if importlib.util.find_spec("ray") is None:
        raise UsageError("--kb-executor=ray needs Ray: pip install 'kernelbench-amd[ray]'.")
    connection = ExitStack()
    connection.enter_context(connected())
    from .ray_cluster import RayExecutor

    return RayExecutor(connection, settings, progress, hidden)
