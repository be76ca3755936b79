"""The worker inside the task process. It asks the real one for all that confinement forbids."""

import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import TypeVar, cast

import torch

from ...build.builder import Build, Builder
from ...build.request import BuildRequest
from ...runtime.card_lock import CardHold
from ...runtime.defences import Defence
from ...runtime.sandbox.channel import Channel
from ...runtime.sandbox.client import Sandbox
from ...runtime.sandbox.confined_process import ConfinedProcess
from ...runtime.sandbox.spec import Ending
from ...runtime.task_process import WAITING, Ask
from ...settings import Settings
from ...targets.base import Target
from ..worker import Worker

_T = TypeVar("_T")


@dataclass(frozen=True)
class WorkerState:
    settings: Settings
    defences: frozenset[Defence]
    target: Target
    is_slot_wanted: bool
    thread_count: int
    outbox: Path
    """The processes that it starts can read this folder."""


def run_inside(state: WorkerState, job: Callable[[Worker], _T], ask: Ask) -> _T:
    torch.set_num_threads(state.thread_count)
    return job(InnerWorker(state, ask))


class InnerWorker(Worker):
    def __init__(self, state: WorkerState, ask: Ask) -> None:
        self.settings, self.defences = state.settings, state.defences
        self.progress = partial(_tell, ask, "progress")
        # The mask shows this process one card.
        self.target = replace(state.target, index=0, take_turn=partial(_turn, ask))
        self.builder = cast(Builder, _AskedBuilder(ask))
        # The real one has imported all that this would ask for.
        self.sandbox = cast(Sandbox, SimpleNamespace(preload=lambda _module: None))
        self._card_process = None
        self._state = state
        self._ask = ask

    def card(self) -> Target:
        return self.target

    def take_out_card(self, failure: str) -> None:
        self._ask("take_out_card")

    def prepare_toolchain(self) -> None:
        """The real one has."""

    def is_slot_wanted(self) -> bool:
        return self._state.is_slot_wanted

    @contextmanager
    def start_process(
        self, serve: Callable[[Channel], None], memory_limit_bytes: int
    ) -> Iterator[ConfinedProcess]:
        (number, folder, gaps), (descriptor,) = self._ask("start", memory_limit_bytes)
        try:
            with socket.socket(fileno=descriptor) as connection:
                process = ConfinedProcess(folder, _AskedSupervision(self._ask, number), connection)
                process.confinement_gaps = gaps
                process.given = self._state.outbox / str(number)
                process.given.mkdir()
                process.limit_time(self.settings.timeout_s)
                try:
                    process.tell(serve)
                    yield process
                finally:
                    process.time_limit.close()
        finally:
            self._ask("remove", number)


def serve_as_told(channel: Channel) -> None:
    """It is confined already, so the task process may choose what it runs."""
    channel.receive_request()[0](channel)


class _AskedSupervision:
    def __init__(self, ask: Ask, number: int) -> None:
        self._ask = ask
        self._number = number

    def activity(self, pid: int) -> tuple[float, bool]:
        return cast(tuple[float, bool], self._ask(WAITING, self._number)[0])

    def take_printed(self) -> str:
        return cast(str, self._ask("take_printed", self._number)[0])

    def end(self) -> Ending:
        return cast(Ending, self._ask("end", self._number)[0])


class _AskedBuilder:
    def __init__(self, ask: Ask) -> None:
        self._ask = ask

    def has(self, request: BuildRequest) -> bool:
        return bool(self._ask("has_build", asdict(request))[0])

    def build(self, request: BuildRequest, submitted: Mapping[str, str]) -> Build:
        return cast(Build, self._ask("build", asdict(request), dict(submitted))[0])


def _tell(ask: Ask, service: str, message: str) -> None:
    ask(service, message)


@contextmanager
def _turn(ask: Ask, hold: CardHold, when_next: Callable[[], None]) -> Iterator[None]:
    when_next()
    ask("lock_card")
    try:
        yield
    finally:
        ask("unlock_card", hold.may_have_hurt_the_card)
