"""Has the stored requests judged in turn, and tells those who wait for one."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress

from ..api import Evaluator
from ..errors import HarnessError
from ..evaluation.unjudged import unjudged
from ..files.cache import Progress
from ..files.text import describe_exception, one_line
from ..results import Result, Status
from ..tasks.task import task_from_text
from .kernelgym import EvaluationRequest
from .request_store import RequestStore

# The client penalises any status but `completed`, so a fault of the machine's gets more tries.
_TRIES = 3
_PAUSE_S = 1


class RequestQueue:
    def __init__(
        self, store: RequestStore, evaluator: Evaluator, most_waiting: int, progress: Progress
    ) -> None:
        self.store = store
        self.evaluator = evaluator
        self.most_waiting = most_waiting
        self.is_stopping = threading.Event()
        self._progress = progress
        self._changed = threading.Condition()
        self._endings: dict[str, Future[None]] = {}
        self._threads = [
            threading.Thread(target=self._work, daemon=True) for _ in range(evaluator.capacity)
        ]
        for thread in self._threads:
            thread.start()

    def accept(self, requests: Sequence[EvaluationRequest]) -> None:
        with self._changed:
            self.store.accept(requests, self.most_waiting)
            self._changed.notify_all()

    def ending_of(self, task_id: str) -> Future[None] | None:
        """None if there is nothing to wait for. When it is done, ask again."""
        with self._changed:
            stored = self.store.get(task_id)
            if stored is None or stored.result or self.is_stopping.is_set():
                return None
            return self._endings.setdefault(task_id, Future())

    def delete(self, task_id: str) -> None:
        self.store.delete(task_id)
        self._announce(task_id)

    def stop(self) -> None:
        """What is being judged stays in the store, for the next server."""
        with self._changed:
            self.is_stopping.set()
            self._changed.notify_all()
            for task_id in list(self._endings):
                self._announce(task_id)
        self.evaluator.close()
        for thread in self._threads:
            thread.join()

    def _announce(self, task_id: str) -> None:
        with self._changed:
            if ending := self._endings.pop(task_id, None):
                ending.set_result(None)

    def _work(self) -> None:
        while taken := self._next():
            number, request = taken
            result = self._judged(request)
            while not self.is_stopping.is_set():
                try:
                    self.store.finish(number, result)
                    self._announce(request.task_id)
                    self._progress(one_line(f"{request.task_id}: {result.status}"))
                    break
                except HarnessError as error:
                    self._progress(str(error))
                    self.is_stopping.wait(10 * _PAUSE_S)

    def _next(self) -> tuple[int, EvaluationRequest] | None:
        with self._changed:
            while not self.is_stopping.is_set():
                with suppress(HarnessError):
                    if taken := self.store.take_next():
                        return taken
                self._changed.wait(10 * _PAUSE_S)
        return None

    def _judged(self, request: EvaluationRequest) -> Result:
        evaluator, (reference, source) = self.evaluator, request.sources()
        # Never by `evaluate`'s own reading of text, to which one line would be a path.
        task = task_from_text(reference)
        for tries_left in reversed(range(_TRIES)):
            try:
                result = evaluator.evaluate(task, source, **request.settings(evaluator.settings))
            except Exception as error:  # This thread has to outlive any one request.
                why = (Status.HARNESS_ERROR, f"the judge failed: {describe_exception(error)}")
                result = unjudged(task, None, *why, evaluator.settings, evaluator.where)
            is_final = result.status != Status.HARNESS_ERROR or not tries_left
            if is_final or self.is_stopping.wait(_PAUSE_S):
                break
        return result
