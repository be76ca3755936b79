"""Calls a function that runs a task's code and needs no card, confined if the task is untrusted."""

import atexit
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar

from ..settings import Settings
from ..tasks.task import Task
from .sandbox.client import Sandbox

_T = TypeVar("_T")
_starting = threading.Lock()


def call_with_task(function: Callable[[Task], _T], task: Task, kind: Any) -> _T:
    """`function` may be pickled, and gives a `kind` of plain data. It may raise a `Failure`."""
    if task.is_trusted:
        return function(task)
    from .task_process import task_process  # It imports torch.

    with _starting:
        sandbox = _sandbox()
    with task_process(sandbox, task, Settings()) as process:
        return process.run(partial(_called, function, task), kind, {})


def _called(function: Callable[[Task], _T], task: Task, _ask: object) -> _T:
    return function(task)


@cache
def _sandbox() -> Sandbox:
    # The meta device imports it, which would take each call seconds.
    sandbox = Sandbox(["torch._dynamo"])
    atexit.register(sandbox.close)
    return sandbox
