"""Spreads the workers of a machine evenly over its cards, and keeps them off a card that failed."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack

from ..errors import HarnessError
from ..targets.base import Target
from .card_lock import lock_path, take_if_free


class CardChoice:
    """A worker keeps to one card, since each one that it has used holds a context for good."""

    def __init__(self, cards: Sequence[Target]) -> None:
        self._cards = list(cards)
        self._claim = ExitStack()
        self._card: Target | None = None
        self._failure = ""

    def card(self) -> Target:
        if not self._cards:
            raise HarnessError(
                f"{self._failure}, and no other is left. Reset the card, then add --kb-resume."
            )
        if self._card is None:
            self._card = self._least_used()
        return self._card

    def take_out(self, failure: str) -> None:
        """For the rest of this worker's life."""
        self._cards.remove(self.card())
        self._failure = failure
        self.leave()

    def leave(self) -> None:
        self._claim.close()
        self._card = None

    def _least_used(self) -> Target:
        for sharers in itertools.count():
            for card in self._cards:
                if take_if_free(self._claim, lock_path(card, f"worker{sharers}")):
                    return card
        raise AssertionError
