"""What counting and estimating a cost need to know of a card, from chips.toml and cards.toml."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .cards import CARDS

SIMDS_PER_UNIT = 4
_VGPRS_PER_SIMD_LANE, _VGPR_GRANULE = 512, 8
BankRule = tuple[int, str]


@dataclass(frozen=True)
class Rates:
    """The model's constants. docs/cost.md says what each one multiplies."""

    vector_cycles: float
    scalar_cycles: float
    lds_cycles: float
    access_cycles: float
    line_cycles: float
    l2_bytes_per_cycle: float
    atomic_cycles: float
    contended_atomic_cycles: float
    issue_cycles: float
    hit_wait_cycles: float
    l2_wait_cycles: float
    memory_wait_cycles: float
    lds_wait_cycles: float
    barrier_cycles: float
    dispatch_cycles: float
    launch_us: float
    memory_share: float
    mfma_share: float
    operator_memory_share: float
    product_share: float
    convolution_share: float
    attention_share: float
    overlap: float


@dataclass(frozen=True)
class Chip:
    name: str
    compute_units: int
    lds_bytes: int
    memory_tb_per_s: float
    tflops: dict[str, float]
    lanes: int
    waves_per_simd: int
    clock_ghz: float
    line_bytes: int
    first_cache_kib: int
    last_cache_mib: int
    lds_reads: list[BankRule]
    lds_writes: list[BankRule]
    rates: Rates

    def waves_in(self, threads: int) -> int:
        return -(-threads // self.lanes)

    def most_vgprs(self, threads: int) -> int:
        """For each lane, if one workgroup of so many threads is to fit."""
        waves_on_a_simd = max(-(-self.waves_in(threads) // SIMDS_PER_UNIT), 1)
        return _VGPRS_PER_SIMD_LANE // waves_on_a_simd // _VGPR_GRANULE * _VGPR_GRANULE

    def workgroups_that_fit(self, threads: int, vgprs: int, lds_bytes: int) -> dict[str, int]:
        """On one compute unit, by each of its limits."""
        granted = max(-(-vgprs // _VGPR_GRANULE), 1) * _VGPR_GRANULE
        waves = self.waves_in(threads)
        fitting = {
            "waves": SIMDS_PER_UNIT * self.waves_per_simd // waves,
            "vgprs": SIMDS_PER_UNIT * (_VGPRS_PER_SIMD_LANE // granted) // waves,
            "lds": self.lds_bytes // max(lds_bytes, 1),
        }
        return {limit: max(count, 1) for limit, count in fitting.items()}


@cache
def chip_of(arch: str) -> Chip:
    """That of the card that the cpu target answers as."""
    card, facts = CARDS[arch], tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    published = (card.compute_units, card.lds_bytes, card.memory_tb_per_s, card.tflops)
    return Chip(card.name, *published, **facts[arch], rates=Rates(**facts["rates"]))
