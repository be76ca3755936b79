"""Moves a maximum's gradient among the equal elements of each window, and keeps its total.

A window is the elements that one result of a pool or a reduction is picked from. The function
itself shows where they lie, when it is given each element's position in the place of its value.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch

from ...runtime.tensors.bits import INTEGER_OF_SIZE

Pick = Callable[[torch.Tensor], torch.Tensor]
"""The function's values for another operand."""
_CHUNK_ELEMENTS = 1 << 24
# Either 16-bit type has more positive numbers than this.
_MOST_POSITIONS_16BIT = 30_000


class _Axis(NamedTuple):
    """One along which some window has several elements."""

    stride: int
    offsets: torch.Tensor
    """Of the longest window's elements, from its first."""
    spans: torch.Tensor
    """For each window, the offset of its last element."""


class Windows:
    def __init__(self, pick: Pick, operand: torch.Tensor, picked: torch.Tensor) -> None:
        self._pick, self._operand, self._picked = pick, operand, picked.reshape(-1, 1)
        self._starts = torch.zeros_like(self._picked, dtype=torch.int64)
        self._axes: list[_Axis] = []
        for axis, length in enumerate(operand.shape):
            stride = operand.shape[axis + 1 :].numel()
            positions = torch.arange(length, device=operand.device)
            firsts, spans = self._extents(axis, positions)
            self._starts.add_(firsts, alpha=stride)
            longest = int(spans.argmax())
            if span := int(spans[longest]):
                # With its last element moved onto its first, it ends one dilation sooner.
                first = int(firsts[longest])
                positions[first + span] = first
                dilation = span - int(self._extents(axis, positions)[1][longest])
                offsets = torch.arange(0, span + 1, dilation, device=operand.device)
                self._axes.append(_Axis(stride, offsets, spans))

    def moved(
        self,
        upstream: torch.Tensor,
        near: torch.Tensor,
        chance: Callable[[torch.Tensor], torch.Tensor],
    ) -> torch.Tensor:
        """What to add to the operand's gradient. An element is tied if it is `near` the pick."""
        values, near, upstream = self._operand.flatten(), near.flatten(), upstream.reshape(-1, 1)
        moved = torch.zeros_like(values)
        window_size = torch.Size(len(axis.offsets) for axis in self._axes).numel()
        step = max(_CHUNK_ELEMENTS // window_size, 1)
        for some in (slice(start, start + step) for start in range(0, len(upstream), step)):
            places, is_tied = self._elements(some)
            is_tied &= (values[places] - self._picked[some]).abs_() <= near[places]
            gains = chance(values[places]) * is_tied
            # What one of them gains, the others lose.
            gains -= is_tied * (gains.sum(1, True) / is_tied.sum(1, True).clamp_(min=1))
            moved.index_add_(0, places.flatten(), (gains * upstream[some]).flatten())
        return moved.view(self._operand.shape)

    def _elements(self, windows: slice) -> tuple[torch.Tensor, torch.Tensor]:
        """A row of flat positions for each, and which of those it has, as some are shorter."""
        places = self._starts[windows]
        is_inside = torch.ones_like(places, dtype=torch.bool)
        for stride, offsets, spans in self._axes:
            places = (places[..., None] + stride * offsets).flatten(1)
            is_inside = (is_inside[..., None] & (offsets <= spans[windows, None])).flatten(1)
        return places.clamp(0, self._operand.numel() - 1), is_inside

    def _extents(self, axis: int, positions: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """For each window, the least of its `positions`, and how much more the greatest is."""
        # A fractional pool's windows depend on the type, so it is kept wherever it can be.
        dtype, shape = self._operand.dtype, self._operand.shape
        if dtype.itemsize == 2 and len(positions) > _MOST_POSITIONS_16BIT:
            dtype = torch.float32
        # Positive floats are in the order of their bits, which count further than their values do.
        bits = INTEGER_OF_SIZE[dtype.itemsize]
        least = int(torch.tensor(torch.finfo(dtype).tiny, dtype=dtype).view(bits))
        ramp = (positions + least).to(bits).view(dtype).view(-1, *[1] * (len(shape) - axis - 1))
        one, other = (
            self._pick(side.expand(shape)).abs().reshape(-1, 1).view(bits) for side in (ramp, -ramp)
        )
        return one.minimum(other) - least, (one - other).abs()
