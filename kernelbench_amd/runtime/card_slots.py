"""Limits how many processes have queues on a card, across workers, runs and users.

AMD's scheduler keeps only so many processes and queues on a card at once: 24 compute queues, and
from 6 to 13 processes. Past either limit it gives each a share of the time, idle or not.
"""

import fcntl
import os
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from ..files.cache import file_lock
from ..targets.base import Target
from .card_lock import lock_path, take_if_free

# A slot is for three processes: the judge, the child and the replay process. With two slots, one
# evaluation gets ready while another has the card's lock.
SLOTS_PER_CARD = 2
POLL_S = 0.02


class CardSlots:
    """This process's share of a card's slots. It keeps the first one until it ends."""

    def __init__(self, card: Target) -> None:
        self._queue = lock_path(card, "slotqueue")
        self._paths = [lock_path(card, f"slot{number}") for number in range(SLOTS_PER_CARD)]
        self._held: list[ExitStack] = []

    @property
    def has_all(self) -> bool:
        return len(self._held) == SLOTS_PER_CARD

    def take(self, count: int) -> None:
        """Only the head of the queue waits for slots, so two can never wait for each other."""
        with file_lock(self._queue):
            while not self._take_free(count):
                time.sleep(POLL_S)

    def take_the_rest_if_free(self) -> None:
        if not _is_held(self._queue):
            self._take_free(SLOTS_PER_CARD)

    def give_back_the_rest(self) -> None:
        while len(self._held) > 1:
            self._held.pop().close()

    def are_wanted(self) -> bool:
        """Whether another process is waiting for a slot."""
        return _is_held(self._queue) and all(map(_is_held, self._paths))

    def remove_unused_files(self) -> None:
        """A process that ends leaves the files of its locks."""
        with ExitStack() as held:
            for path in filter(Path.exists, (self._queue, *self._paths)):
                take_if_free(held, path)

    def _take_free(self, count: int) -> bool:
        for path in self._paths:
            if len(self._held) < count and take_if_free(held := ExitStack(), path):
                self._held.append(held)
        return len(self._held) >= count


def _is_held(path: Path) -> bool:
    # With a shared lock, one that only looks is never taken for a holder.
    with suppress(FileNotFoundError), ExitStack() as opened:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
        opened.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
