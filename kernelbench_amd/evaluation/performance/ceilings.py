"""How fast a card can move memory and multiply: as published, or as measured here."""

import statistics
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import torch

from ...files.cache import content_digest, digest, remembered
from ...runtime.card_lock import card_lock
from ...runtime.sandbox.library_settings import library_variables
from ...runtime.stopwatch import Stopwatch
from ...runtime.tensors.global_state import is_tf32_on, set_tf32
from ...targets.base import Target
from ...targets.cards import CARDS, Card, known_card

_STREAMED_BYTES = 2 << 30
_MATRIX_SIDE = 8192
_REPEATS = 5
_DTYPES = {
    "fp32": torch.float32,
    "tf32": torch.float32,
    "fp16": torch.float16,
    "bf16": torch.bfloat16,
}


@dataclass(frozen=True)
class Ceilings:
    source: str
    memory_tb_per_s: float
    tflops: dict[str, float]
    """By precision."""


def ceilings_of(target: Target) -> Ceilings:
    """The cpu target has those of the card that it answers as."""
    if published := published_ceilings(target):
        return published
    machine = (target.device_name, target.compute_units, torch.__version__, library_variables())
    key = digest(content_digest(Path(__file__)), machine)
    return Ceilings(**remembered("ceilings", key, lambda: asdict(measure_ceilings(target))))


def published_ceilings(target: Target) -> Ceilings | None:
    card: Card | None = (
        known_card(target.device_name, target.compute_units)
        if target.is_gpu
        else CARDS[target.arch]
    )
    if card is None:
        return None
    return Ceilings(f"published for the {card.model}", card.memory_tb_per_s, card.tflops)


def measure_ceilings(target: Target) -> Ceilings:
    """Passes over a large tensor, and a large matrix product of the vendor's, on random values."""
    with card_lock(target):
        return Ceilings(
            f"measured on the {target.device_name}",
            round(_memory_tb_per_s(), 3),
            {precision: round(_product_tflops(precision), 1) for precision in _DTYPES},
        )


def _memory_tb_per_s() -> float:
    """The best of reading, writing and both. The runtime's own copy is slower than a kernel."""
    values = torch.rand(_STREAMED_BYTES // 4, device="cuda")
    passes_s = (
        _median_s(values.sum),
        _median_s(values.neg) / 2,
        _median_s(lambda: values.fill_(1)),
    )
    return _STREAMED_BYTES / min(passes_s) / 1e12


def _product_tflops(precision: str) -> float:
    matrix = torch.randn(_MATRIX_SIDE, _MATRIX_SIDE, device="cuda", dtype=_DTYPES[precision])
    was_tf32 = is_tf32_on(for_convolutions=False)
    set_tf32(precision == "tf32")
    try:
        return 2 * _MATRIX_SIDE**3 / _median_s(lambda: matrix @ matrix) / 1e12
    finally:
        set_tf32(was_tf32)


def _median_s(call: Callable[[], object]) -> float:
    stopwatch = Stopwatch()
    return statistics.median(stopwatch.device_ms([(call, 1)])[0] for _ in range(_REPEATS)) / 1000
