"""Whether a new task may be kept: it is examined in a confined process, and then for novelty."""

import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from ....files.schema import record_of
from ....files.text import one_line
from ....runtime.sandbox.channel import MalformedReply
from ....runtime.sandbox.client import Sandbox
from ...task import Task, find_tasks

_DEADLINE_S, _MEMORY_LIMIT_BYTES = 300, 8 << 30


@dataclass(frozen=True)
class Rejection:
    reason: str
    detail: str


@dataclass(frozen=True)
class Healthy:
    signature: str
    operators: list[str]


class Checks:
    def __init__(self) -> None:
        # The meta device imports the second, which would take each job seconds.
        self._sandbox = Sandbox([f"{__package__}.confined_checks", "torch._dynamo"])
        self._signatures: dict[Task, str] = {}
        self._tracing = threading.Lock()

    def close(self) -> None:
        self._sandbox.close()

    def examine(self, source: str) -> Healthy | Rejection:
        from .confined_checks import main

        if "\0" in source:
            # Its file could be read as UTF-16, in which the mark that confines it would not show.
            return Rejection("does not run", "it is not text")
        with self._sandbox.start(
            main, time_limit_s=_DEADLINE_S, memory_limit_bytes=_MEMORY_LIMIT_BYTES
        ) as job:
            try:
                reply = job.ask(source)
            except TimeoutError:
                return Rejection("too slow", f"its checks took more than {_DEADLINE_S} s")
            except (EOFError, MalformedReply):
                reason = "too large" if (ending := job.end()).broken_limit else "does not run"
                return Rejection(reason, f"its process {ending.describe()}")
        if "reason" in reply:
            return Rejection(one_line(str(reply["reason"])), one_line(str(reply.get("detail"))))
        try:
            healthy = record_of(Healthy, reply)
        except ValueError:
            return Rejection("does not run", "it disturbed the process that checks it")
        if twin := self._kernelbenchs(healthy.signature, reply.get("input_shapes", [])):
            return Rejection("duplicates KernelBench", f"it is the same as {twin.id}")
        return healthy

    def _kernelbenchs(self, signature: str, input_shapes: list[list[int]]) -> Task | None:
        from .operator_graph import operator_graph

        with self._tracing:
            for task in self._by_input_shapes.get(str(input_shapes), []):
                if task not in self._signatures:
                    self._signatures[task] = ""
                    with suppress(Exception):  # It needs data, and no kept task does.
                        self._signatures[task] = operator_graph(task).signature
                if self._signatures[task] == signature:
                    return task
        return None

    @cached_property
    def _by_input_shapes(self) -> dict[str, list[Task]]:
        from ....runtime.tensors.nested import tensors_in
        from ...loading import load_task
        from ...sizing.trace import meta_tensors

        found: dict[str, list[Task]] = {}
        for task in find_tasks():
            with meta_tensors():
                inputs = tensors_in(list(load_task(task, {}).get_inputs()))
            found.setdefault(str([list(tensor.shape) for tensor in inputs]), []).append(task)
        return found
