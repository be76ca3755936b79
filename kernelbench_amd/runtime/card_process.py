"""The process in which a worker uses its card, if it has to keep off the card itself.

A process cannot give its queues back, so this one holds a slot for life, and ends when another
process waits for that. A reset of the card, which aborts all who have it open, spares the worker.
"""

import os
import select
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from typing import Any, NoReturn

from ..errors import JUDGE_CRASHED, HarnessError
from ..failures import Cause, Failure
from ..files.cache import Progress
from ..targets.base import Target
from .card_choice import CardChoice
from .card_lock import can_use_card
from .card_slots import POLL_S, SLOTS_PER_CARD, CardSlots
from .forker import Forker
from .sandbox.channel import Channel
from .spare_processes import SpareProcesses

# What ROCr prints as it aborts a process whose card was reset. No submission can write there.
RESET_MARK = "HW Exception by GPU node"
# A card cannot be opened until its reset is over.
_PAUSES_S = (1, 2, 4, 8, 15, 30)


class _Message(Enum):
    CANNOT_OPEN = auto()
    STARTED = auto()
    PROGRESS = auto()
    TAKE_OUT = auto()
    DONE = auto()
    DONE_WITH_CARD_LOST = auto()


class CardProcessLost(HarnessError):
    def __init__(self, reason: str, outcome: object = None) -> None:
        super().__init__(reason)
        self.outcome = outcome
        """What the job came to, if it ended. The loss of the card may be all that this shows."""


class _NotStarted(Exception):
    """The process ended before it began the job, so the job had no part in that."""


class CardLease:
    """The card process's own end. To a worker there, it is a choice of just one card."""

    def __init__(
        self, channel: Channel, card: Target, spares: SpareProcesses | None, opens_card: bool
    ) -> None:
        self.opens_card = opens_card
        self.slots = CardSlots(card)
        self._channel = channel
        self._card = card
        self._spares = spares

    def card(self) -> Target:
        return self._card

    def take_out(self, failure: str) -> None:
        self._channel.send_request((_Message.TAKE_OUT, failure))

    def progress(self, message: str) -> None:
        self._channel.send_request((_Message.PROGRESS, message))

    def serve(self, run: Callable[[Any], object]) -> NoReturn:
        """The first job runs whoever waits, so that each turn at a slot gets some work done."""
        self._run_next(run)
        arrivals = select.poll()
        arrivals.register(self._channel.connection, select.POLLIN)
        while True:
            has_job = arrivals.poll(1000 * POLL_S)
            if not self.slots.are_wanted():
                if has_job:
                    self._run_next(run)
                continue
            if self._spares:
                self._spares.close()
            if not self.slots.has_all:
                os._exit(0)  # Linux releases the slot, after the queues.
            self.slots.give_back_the_rest()

    def _run_next(self, run: Callable[[Any], object]) -> None:
        self._channel.send_request((_Message.STARTED, None))
        job = self._channel.receive_request()[0]
        if self._spares:
            self.slots.take_the_rest_if_free()
        outcome = run(job)
        kind = _Message.DONE if can_use_card() else _Message.DONE_WITH_CARD_LOST
        self._channel.send_request((kind, outcome))


class CardProcess:
    """The worker's end. The process starts when it is needed, as a copy of the worker as of now."""

    def __init__(
        self,
        cards: Sequence[Target],
        choice: CardChoice,
        spares: SpareProcesses | None,
        progress: Progress,
        open_card: Callable[[CardLease], Callable[[Any], object]],
        preload: Sequence[str] = (),
    ) -> None:
        """`open_card` runs in each new process, and gives the function that runs its jobs."""
        self._cards = cards
        self._choice = choice
        self._progress = progress
        self._channel: Channel | None = None
        self._opens_card = True
        main = partial(_main, cards, spares, open_card)
        self._forker = Forker(main, preload, partial(_remove_unused_files, cards))

    def run(self, job: object, opens_card: bool = True) -> Any:
        """Raises `CardProcessLost` if the job loses its process or its card twice.

        Raises a `Failure` if the card cannot be opened for a minute.
        """
        if opens_card != self._opens_card:
            self._stop()  # A slot has no room for the queues of a fourth process.
            self._opens_card = opens_card
        with suppress(CardProcessLost):
            return self._run_patiently(job, slot_count=1)
        # Alone on the card, so that no other evaluation can bring it down this time.
        return self._run_patiently(job, SLOTS_PER_CARD)

    def close(self) -> None:
        self._forker.close()
        if self._channel:
            self._channel.connection.close()

    def _run_patiently(self, job: object, slot_count: int) -> Any:
        pauses_s = iter(_PAUSES_S)
        while True:
            card, is_new = self._choice.card(), self._channel is None
            try:
                return self._run_once(job, card, slot_count)
            except _NotStarted as problem:
                if not is_new:
                    continue  # It gave up its slot, or met a reset while it was idle.
                if not (pause_s := next(pauses_s, None)):
                    reason = f"the card {card.uuid} cannot be opened ({problem})"
                    raise Failure(Cause.CARD_FAILED, reason) from None
                time.sleep(pause_s)

    def _run_once(self, job: object, card: Target, slot_count: int) -> Any:
        said: dict[_Message, Any] = {}
        try:
            with suppress(EOFError, ConnectionError):
                self._converse(job, card, slot_count, said)
        except BaseException:
            self._stop()
            raise
        if _Message.TAKE_OUT in said:
            self._choice.take_out(said[_Message.TAKE_OUT])
        if _Message.DONE in said and _Message.TAKE_OUT not in said:
            self._forker.pass_on_errors()
            return said[_Message.DONE]
        last_words = self._stop()
        if _Message.DONE in said:
            return said[_Message.DONE]
        if _Message.STARTED not in said:
            raise _NotStarted(said.get(_Message.CANNOT_OPEN) or last_words)
        if _Message.DONE_WITH_CARD_LOST in said:
            event = "stopped working for the judge"
        elif last_words.startswith(RESET_MARK):
            event = f"was reset ({last_words})"
        else:
            raise CardProcessLost(JUDGE_CRASHED)
        self._progress(f"the card {card.uuid} {event}")
        raise CardProcessLost(
            f"the card {card.uuid} {event}, and the judge had lost it once before with this item. "
            "Look in the kernel's log (dmesg) for a fault of the card or a kernel that hung it, "
            "then add --kb-resume.",
            said.get(_Message.DONE_WITH_CARD_LOST),
        )

    def _converse(
        self, job: object, card: Target, slot_count: int, said: dict[_Message, Any]
    ) -> None:
        if self._channel is None:
            self._channel = self._forker.start()
            self._channel.send_request((self._cards.index(card), slot_count, self._opens_card))
        # A process that has ended may have said why.
        with suppress(EOFError, ConnectionError):
            self._channel.send_request(job)
        while not said.keys() & {_Message.DONE, _Message.DONE_WITH_CARD_LOST}:
            kind, content = self._channel.receive_request()[0]
            said[kind] = content
            if kind is _Message.PROGRESS:
                self._progress(content)

    def _stop(self) -> str:
        """Returns the line that best says why the process ended, if it had."""
        channel, self._channel = self._channel, None
        if channel is None:
            return ""
        with channel.connection:
            ending = self._forker.end()
        lines = ending.output_tail.strip().splitlines() or [f"its process {ending.describe()}"]
        resets = (line[line.index(RESET_MARK) :] for line in lines if RESET_MARK in line)
        return next(resets, lines[-1])[:300]


def _main(
    cards: Sequence[Target],
    spares: SpareProcesses | None,
    open_card: Callable[[CardLease], Callable[[Any], object]],
    channel: Channel,
) -> None:
    with suppress(EOFError, ConnectionError):
        number, slot_count, opens_card = channel.receive_request()[0]
        lease = CardLease(channel, cards[number], spares, opens_card)
        lease.slots.take(slot_count)
        try:
            run = open_card(lease)
        except HarnessError as error:
            channel.send_request((_Message.CANNOT_OPEN, str(error.__cause__).partition("\n")[0]))
        else:
            lease.serve(run)


def _remove_unused_files(cards: Sequence[Target]) -> None:
    for card in cards:
        CardSlots(card).remove_unused_files()
