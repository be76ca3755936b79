"""Work side by side, in threads that Ctrl-C need not wait for."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")


def as_finished(
    work: Callable[[_Item], _Outcome], items: Sequence[_Item], threads: int
) -> Iterator[tuple[int, _Outcome | BaseException]]:
    """Each item's position, with what its work returned or raised.

    A pool of the standard library's is joined at exit, and a request may last ten minutes.
    """
    waiting: queue.SimpleQueue[int] = queue.SimpleQueue()
    finished: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()
    is_abandoned = threading.Event()
    for position in range(len(items)):
        waiting.put(position)

    def serve() -> None:
        with suppress(queue.Empty):
            while not is_abandoned.is_set():
                position = waiting.get_nowait()
                try:
                    finished.put((position, work(items[position])))
                except BaseException as error:
                    finished.put((position, error))

    for _ in range(min(threads, len(items))):
        threading.Thread(target=serve, daemon=True).start()
    try:
        for _ in items:
            yield finished.get()
    finally:
        is_abandoned.set()


def side_by_side(work: Callable[[_Item], _Outcome], items: Sequence[_Item]) -> list[_Outcome]:
    """In order. All finish before an error is raised, so that what was paid for is archived."""
    ended = dict(as_finished(work, items, len(items)))
    outcomes = []
    for position in range(len(items)):
        if isinstance(outcome := ended[position], BaseException):
            raise outcome
        outcomes.append(outcome)
    return outcomes
