"""Finds a region, such as a tail or every second row, that holds all the wrong elements."""

import math
from collections.abc import Iterator, Sequence

import torch

# Lanes, waves, vectors, tiles and workgroups repeat after a divisor of this.
_CYCLE = 3 << 10
_PERIODS = [period for period in range(2, _CYCLE + 1) if _CYCLE % period == 0]
_WAVE_LANES = 64
_MOST_LISTED = 4
# Some elements of a faulty region are right by chance, as half of them are under a ReLU.
_LEAST_SHARE_WRONG = 0.25
# Scattered errors fall within one of the regions that are tried less often than this.
_MOST_CHANCE = 1e-6

_Region = tuple[int, str]
"""Its number of elements, and the words for it."""


class _Indices:
    """What is kept of the wrong elements' indices along one line, however long it is."""

    def __init__(self, length: int, device: torch.device) -> None:
        self.length = length
        self.least, self.greatest = length, -1
        self._residues = torch.zeros(_CYCLE, dtype=torch.bool, device=device)

    def add(self, indices: torch.Tensor) -> None:
        least, greatest = map(int, indices.aminmax())
        self.least, self.greatest = min(self.least, least), max(self.greatest, greatest)
        self._residues[indices % _CYCLE if greatest >= _CYCLE else indices] = True

    def regions(self, noun: str, of: str = "") -> Iterator[_Region]:
        """Their sizes are in indices."""
        least, greatest, length = self.least, self.greatest, self.length
        span = greatest - least + 1
        reaches_end = (
            _is_about(length - least, span) if noun == "element" else greatest == length - 1
        )
        if span > 1 and reaches_end:
            yield length - least, f"the last {length - least:,} {noun}s{of}, from {least:,} on"
        elif least == 0 and span > 1:
            yield span, f"the first {span:,} {noun}s{of}"
        else:
            yield span, _range(noun, least, greatest) + of
        residues = self._residues.nonzero().flatten().tolist()
        if length <= _CYCLE and 1 < len(residues) <= _MOST_LISTED:
            *others, last = residues
            yield len(residues), f"{noun}s {', '.join(map(str, others))} and {last}{of}"
        for period in (period for period in _PERIODS if 2 * period <= length):
            hit = {residue % period for residue in residues}
            first, last = min(hit), max(hit)
            size = sum(len(range(residue, length, period)) for residue in range(first, last + 1))
            yield size, _periodic(noun, of, period, first, last)


class WrongPlaces:
    def __init__(self, shape: Sequence[int], device: torch.device) -> None:
        self._shape = shape
        self._total = math.prod(shape)
        self._count = 0
        self._flat = _Indices(self._total, device)
        self._axes = [_Indices(length, device) for length in shape]
        # In the last two axes: how far from its edges, and which side of its diagonal.
        self._depth = 0
        self._is_above = self._is_below = len(shape) > 1

    def add(self, positions: torch.Tensor) -> None:
        """They are in order."""
        self._count += len(positions)
        self._flat.add(positions)
        if len(self._shape) < 2:
            return
        height, width = self._shape[-2:]
        lines, counts = torch.unique_consecutive(positions // width, return_counts=True)
        columns = positions - lines.repeat_interleave(counts) * width
        self._axes[-1].add(columns)
        rows, ends = lines % height, counts.cumsum(0)
        self._is_above = self._is_above and bool((columns[ends - counts] >= rows).all())
        self._is_below = self._is_below and bool((columns[ends - 1] <= rows).all())
        if 2 * self._depth < min(height, width):
            from_ends = rows.minimum(height - 1 - rows).repeat_interleave(counts)
            depths = columns.minimum(width - 1 - columns).minimum(from_ends)
            self._depth = max(self._depth, int(depths.max()) + 1)
        for axis in reversed(self._axes[:-1]):
            axis.add(lines % axis.length)
            lines = lines // axis.length

    def sentence(self) -> str | None:
        """Names the smallest region, unless the errors could have fallen there by chance."""
        regions = [region for region in self._regions() if self._is_telling(region[0])]
        least = min((size for size, _ in regions), default=0)
        plainest = (words for size, words in regions if _is_about(size, least))
        return next((f"They are all in {words}" for words in plainest), None)

    def _is_telling(self, size: int) -> bool:
        is_dense = self._count >= max(2, _LEAST_SHARE_WRONG * size)
        return is_dense and self._count * math.log(size / self._total) < math.log(_MOST_CHANCE)

    def _regions(self) -> Iterator[_Region]:
        """The plainest come first."""
        rank = len(self._shape)
        for number, axis in enumerate(self._axes if rank > 1 else []):
            noun = {rank - 2: "row", rank - 1: "column"}.get(number, "slice")
            of = f" of dimension {number}" if rank > 2 else ""
            for size, words in axis.regions(noun, of):
                yield size * (self._total // axis.length), words
        yield from self._flat.regions("element")
        if rank > 1:
            height, width = self._shape[-2:]
            planes = self._total // (height * width)
            depth = self._depth
            inside = max(height - 2 * depth, 0) * max(width - 2 * depth, 0)
            yield self._total - planes * inside, f"a border of width {depth:,}"
            if self._is_above:
                yield planes * _triangle(height, width), "the upper triangle"
            if self._is_below:
                yield planes * _triangle(width, height), "the lower triangle"


def _is_about(size: int, least: int) -> bool:
    """A few elements at the ends of a faulty region may be right by chance."""
    return size <= least + min(8, least // 8)


def _triangle(height: int, width: int) -> int:
    """The elements on and above the diagonal."""
    rows = min(height, width)
    return rows * width - rows * (rows - 1) // 2


def _range(noun: str, first: int, last: int) -> str:
    return f"{noun} {first:,}" if first == last else f"{noun}s {first:,} to {last:,}"


def _periodic(noun: str, of: str, period: int, first: int, last: int) -> str:
    if period == 2:
        return f"every second {noun}{of}, from {first} on"
    words = f"{_range(noun, first, last)} of every {period:,}" + (f" along{of[3:]}" if of else "")
    if (period, first, last) == (_WAVE_LANES, 32, 63) and noun in ("element", "column"):
        return f"{words}, which suggests lanes 32 and up of a 64-lane wavefront"
    return words
