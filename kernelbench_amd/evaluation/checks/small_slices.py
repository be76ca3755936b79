"""Holds a row, column or channel of small values to its own scale.

The usual bound follows the whole output's scale, so there it would accept anything, even zeros.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import torch

from ...runtime.tensors.number_types import WIDE_FLOATS
from .comparison import Bound, SliceBound, bound_for

_CHUNK_ELEMENTS = 1 << 25
# Each slice takes a few numbers of memory.
_MOST_SLICES = 1 << 25
# How many times further from the reference than a noisy run an answer may be.
_NOISE_FACTOR = 4


@dataclass(frozen=True)
class _Slicing:
    """The element at a flat position belongs to slice `position // stride % count`."""

    count: int
    stride: int

    def peaks(self, tensor: torch.Tensor, minus: torch.Tensor | None = None) -> torch.Tensor:
        """The largest magnitude in each slice, which is infinite if the slice holds a NaN."""
        shape = (-1, self.count, self.stride)
        peaks = torch.zeros(self.count, dtype=tensor.dtype, device=tensor.device)
        tensor, minus = tensor.reshape(shape), None if minus is None else minus.reshape(shape)
        for block in _blocks(tensor.shape):
            values = tensor[block] if minus is None else tensor[block] - minus[block]
            largest = values.amax((0, 2)).maximum(-values.amin((0, 2)))
            peaks[block[1]] = peaks[block[1]].maximum(largest)
        return peaks.double().nan_to_num_(math.inf, math.inf)


def broken_slice_bound(
    actual: torch.Tensor,
    expected: torch.Tensor,
    whole: Bound,
    noisy_outputs: Iterable[torch.Tensor | None],
) -> SliceBound | None:
    """A bound for small slices that `actual` exceeds, though it meets the bound for the `whole`.

    `noisy_outputs` are runs of the reference with rounding errors, or None where one has failed.
    They are asked for only while a slice is in doubt.
    """
    if expected.dtype not in WIDE_FLOATS or not expected.numel():
        return None
    # It looks for gross faults only: 1% of the slice's scale, or 10% in 16 bits.
    tolerance = math.sqrt(whole.relative)
    flushed = bound_for(expected.dtype, 0, 0).absolute
    doubts = []
    for slicing in _slicings(expected.shape):
        scales = slicing.peaks(expected)
        # A slice of exact zeros has no scale of its own.
        is_small = (scales > 0) & (tolerance * scales < whole.absolute)
        if is_small.any():
            allowed = torch.where(is_small, tolerance * scales + flushed, math.inf)
            errors = slicing.peaks(actual, expected).masked_fill_(~is_small, 0)
            if (errors > allowed).any():
                doubts.append((slicing, errors, allowed))
    for noisy in noisy_outputs if doubts else ():
        if noisy is None or noisy.shape != expected.shape:
            return None
        widened = (
            (slicing, errors, allowed.maximum(_NOISE_FACTOR * slicing.peaks(noisy, expected)))
            for slicing, errors, allowed in doubts
        )
        doubts = [doubt for doubt in widened if (doubt[1] > doubt[2]).any()]
        if not doubts:
            break
    if not doubts:
        return None
    slicing, _, allowed = doubts[0]
    return SliceBound(allowed, slicing.stride)


def _slicings(shape: torch.Size) -> list[_Slicing]:
    """By each axis, and by the leading axes together, as the tokens of a batch are."""
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    single = [_Slicing(*pair) for pair in zip(shape, strides, strict=True)]
    leading = [_Slicing(shape.numel() // stride, stride) for stride in strides if stride > 1]
    return [s for s in dict.fromkeys(single + leading) if 1 < s.count <= _MOST_SLICES]


def _blocks(shape: torch.Size) -> Iterator[tuple[slice, slice, slice]]:
    outer, count, inner = shape
    inner_step = min(inner, _CHUNK_ELEMENTS)
    count_step = min(count, _CHUNK_ELEMENTS // inner_step)
    outer_step = _CHUNK_ELEMENTS // (inner_step * count_step)
    for i in range(0, outer, outer_step):
        for j in range(0, count, count_step):
            for k in range(0, inner, inner_step):
                yield slice(i, i + outer_step), slice(j, j + count_step), slice(k, k + inner_step)
