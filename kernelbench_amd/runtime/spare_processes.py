"""Processes that make their contexts on a card during one evaluation, to serve in the next.

Making a context takes longer than judging a small submission does.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial

from .card_warm_up import warm_up_card
from .sandbox.channel import Channel
from .sandbox.confined_process import ConfinedProcess

Serve = Callable[[Channel], None]
Start = Callable[[Serve], AbstractContextManager[ConfinedProcess]]


class SpareProcesses:
    def __init__(self) -> None:
        self._used: dict[Serve, object] = {}
        self._spares: dict[Serve, tuple[ExitStack, ConfinedProcess]] = {}

    @contextmanager
    def take(self, serve: Serve, start: Start, conditions: object) -> Iterator[ConfinedProcess]:
        """A spare is started only once the same `conditions` have come twice in a row."""
        is_repeated, self._used[serve] = self._used.get(serve) == conditions, conditions
        running, process = self._spares.pop(serve, (ExitStack(), None))
        with running:
            if process is None or not is_repeated:
                running.close()
                process = running.enter_context(start(serve))
            if is_repeated:
                waiting = ExitStack()
                self._spares[serve] = waiting, waiting.enter_context(start(partial(_warm, serve)))
            yield process

    def close(self) -> None:
        while self._spares:
            self._spares.popitem()[1][0].close()


def _warm(serve: Serve, channel: Channel) -> None:
    warm_up_card(())
    serve(channel)
