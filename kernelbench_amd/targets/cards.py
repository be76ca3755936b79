"""The AMD card that the cpu target answers as, for each architecture."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Card:
    name: str
    compute_units: int
    lds_bytes: int
    memory_gib: int


# From AMD's table of GPU hardware specifications.
CARDS = {
    "gfx950": Card("AMD Instinct MI350X", compute_units=256, lds_bytes=160 << 10, memory_gib=288),
    "gfx942": Card("AMD Instinct MI300X", compute_units=304, lds_bytes=64 << 10, memory_gib=192),
}
