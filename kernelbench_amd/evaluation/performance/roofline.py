"""The least time that a task's own arithmetic and memory traffic allow on a card."""

from dataclasses import dataclass, field
from typing import Any

from ...targets.cards import peak_tflops
from .ceilings import Ceilings

# A measured ceiling is a copy's rate, and plain writes can be faster.
_CEILING_SLACK = 1.5


@dataclass(frozen=True)
class Roofline:
    flops: int
    moved_bytes: int
    """Each input and parameter read once, and each output written once."""
    precision: str
    ceilings: Ceilings
    narrow_flops: dict[str, int] = field(default_factory=dict)
    """By their precision, those of `flops` whose operands the task gives in a narrow type."""

    @property
    def memory_ms(self) -> float:
        return self.moved_bytes / self.ceilings.memory_tb_per_s / 1e9

    @property
    def arithmetic_ms(self) -> float:
        usual = peak_tflops(self.ceilings.tflops, self.precision)
        narrow_ms = sum(
            flops / max(peak_tflops(self.ceilings.tflops, precision), usual) / 1e9
            for precision, flops in self.narrow_flops.items()
        )
        return narrow_ms + (self.flops - sum(self.narrow_flops.values())) / usual / 1e9

    @property
    def floor_ms(self) -> float:
        """Of the reference's method. One that skips zeros, or reads less, can be under it."""
        return max(self.memory_ms, self.arithmetic_ms)

    def is_beaten_by(self, time_ms: float) -> bool:
        return time_ms * _CEILING_SLACK < self.floor_ms

    def to_row(self, time_ms: float | None) -> dict[str, Any]:
        return {
            "flops": self.flops,
            "bytes": self.moved_bytes,
            "bound": "memory" if self.memory_ms >= self.arithmetic_ms else "arithmetic",
            "floor_ms": float(f"{self.floor_ms:.4g}"),
            "share": None if time_ms is None else float(f"{self.floor_ms / time_ms:.3g}"),
            "ceilings": self.ceilings.source,
        }
