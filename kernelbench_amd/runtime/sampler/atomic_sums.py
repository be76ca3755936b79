"""How far a float32 total drifts when every workgroup of a launch adds to it atomically.

Each addition rounds to the total's last place. After millions of them a term is only a few such
places large, and the errors no longer cancel. The samples give the terms, and the additions are
then made in the same arithmetic.
"""

from dataclasses import dataclass

import numpy
import torch

from .sparse_buffers import SparseBuffer

_MOST_ELEMENTS = 4096
_FEWEST_WORKGROUPS, _FEWEST_ADDITIONS = 6, 1 << 18
_CHUNK, _MOST_CHUNKS = 1 << 18, 256
# AMD's compiler adds up a wave's terms first, if they all go to one address.
_WAVE_LANES = 64
# Terms that vary more round more evenly, so this errs on the side of the kernel.
_SPREAD_MARGIN = 1.5


@dataclass(frozen=True)
class Drift:
    additions: int = 0
    error: float = 0
    """As a share of the total."""


class AtomicSum:
    def __init__(self, buffer: SparseBuffer) -> None:
        self._memory = buffer.memory
        self._before = buffer.memory.double()
        self._terms: list[torch.Tensor] = []
        self._atomic_writes = self._all_atomic_writes = 0

    @staticmethod
    def may_be(buffer: SparseBuffer) -> bool:
        return buffer.memory.dtype == torch.float32 and len(buffer.memory) <= _MOST_ELEMENTS

    def note_workgroup(self, atomic_writes: int, is_usual: bool) -> None:
        """One more has run. `atomic_writes` counts those of the launch so far."""
        now = self._memory.double()
        if is_usual:
            self._terms.append(now - self._before)
            self._atomic_writes += atomic_writes - self._all_atomic_writes
        self._before, self._all_atomic_writes = now, atomic_writes

    def drift(self, workgroups: int, seed: int) -> Drift:
        if len(self._terms) < _FEWEST_WORKGROUPS or not self._atomic_writes:
            return Drift()
        terms = torch.stack(self._terms)
        # Each workgroup adds to these totals, and all pull one way.
        is_total = (terms > 0).all(0) | (terms < 0).all(0)
        if not is_total.any() or not terms.isfinite().all():
            return Drift()
        each = self._atomic_writes / int(terms.count_nonzero())
        each = max(each / _WAVE_LANES if each >= _WAVE_LANES else each, 1)
        if (additions := int(each * workgroups)) < _FEWEST_ADDITIONS:
            return Drift()
        sums = terms[:, int(is_total.int().argmax())]
        mean, spread = float(sums.mean()) / each, _SPREAD_MARGIN * float(sums.std()) / each**0.5
        return Drift(additions, _error_of_adding(mean, spread, additions, seed))


def _error_of_adding(mean: float, spread: float, count: int, seed: int) -> float:
    drawn = numpy.random.default_rng(seed).normal(mean, spread, _CHUNK).astype(numpy.float32)
    chunks, total = min(count // _CHUNK, _MOST_CHUNKS), drawn[:0]
    for _ in range(chunks):
        total = numpy.add.accumulate(numpy.concatenate([total, drawn]))[-1:]
    return abs(float(total[0]) / (chunks * float(drawn.sum(dtype=numpy.float64))) - 1)
