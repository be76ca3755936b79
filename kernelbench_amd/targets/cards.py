"""What is published about AMD's cards, from cards.toml."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Card:
    model: str
    arch: str
    pci_id: int
    virtual_pci_id: int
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


def peak_tflops(tflops: dict[str, float], precision: str) -> float:
    """A card that lacks a figure for it is given that of the type which would take its place."""
    # CDNA4 has no TF32 units, and emulates it with those for bf16.
    stand_ins = {"tf32": ("bf16", 1), "fp4": ("fp8", 1), "fp8": ("fp16", 2), "fp64": ("fp32", 1)}
    if precision in tflops:
        return tflops[precision]
    other, factor = stand_ins[precision]
    return factor * peak_tflops(tflops, other)


def device_name(reported: str, arch: str, pci_id: int | None, compute_units: int) -> str:
    """What rows call an AMD card. libdrm reports "AMD Radeon Graphics" for one that it lacks.

    Only a whole card that is known gets a name that `card_named` knows.
    """
    if pci_id is None:
        card = card_named(reported)
    else:
        card = next((c for c in _KNOWN if pci_id in (c.pci_id, c.virtual_pci_id)), None)
    if card is None or card.arch != arch:
        pci = "" if pci_id is None else f", PCI id {pci_id:04x}"
        return f"{reported or 'AMD card'} ({arch}{pci}, {compute_units} compute units)"
    is_virtual = reported.endswith(" VF") if pci_id is None else pci_id == card.virtual_pci_id
    name = f"{card.name} VF" if is_virtual else card.name
    if compute_units != card.compute_units:
        return f"{name} ({compute_units} of {card.compute_units} compute units)"
    return name


def card_named(name: str) -> Card | None:
    """Any other word after the model may mean another card, as in MI300X HF, or a part of one."""
    found = re.fullmatch(r"(?:AMD )?(?:INSTINCT )?(\w+)(?: VF| OAM)?", name.strip().upper())
    return next((card for card in _KNOWN if found and card.model == found[1]), None)


def known_card(name: str, compute_units: int) -> Card | None:
    """A partition of a card has only a share of its units and its limits."""
    card = card_named(name)
    return card if card and card.compute_units == compute_units else None
