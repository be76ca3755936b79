"""What is published about AMD's cards, from cards.toml."""

import tomllib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Card:
    model: str
    arch: str
    compute_units: int
    lds_kib: int
    memory_gib: int
    memory_tb_per_s: float
    tflops: dict[str, float]
    """By precision."""

    @property
    def name(self) -> str:
        return f"AMD Instinct {self.model}"

    @property
    def lds_bytes(self) -> int:
        return self.lds_kib << 10


_KNOWN = [
    Card(model, **facts)
    for model, facts in tomllib.loads(Path(__file__).with_suffix(".toml").read_text()).items()
]
# The card that the cpu target answers as.
CARDS = {card.arch: card for card in reversed(_KNOWN)}


def card_named(name: str) -> Card | None:
    return next((card for card in _KNOWN if card.model in name.upper()), None)


def known_card(name: str, compute_units: int) -> Card | None:
    """A partition of a card has its name, and only a share of its units and its limits."""
    card = card_named(name)
    return card if card and card.compute_units == compute_units else None
