"""Finds the workgroups that update the same elements atomically, as the parts of a split sum do.

Once all of them have run, those elements have their final values.
"""

import math
from collections.abc import Mapping, Sequence

import numpy
import torch

from .footprints import Footprints, SampleRun
from .sparse_buffers import WRITTEN, SparseBuffer

_MOST_CELLS = 1 << 26
# A tile at the edge holds less than the first. Any further split would at least double the count.
_MOST_COVER = 1.5


class SplitWork:
    def __init__(
        self, footprints: Footprints, buffers: list[SparseBuffer], grid: Sequence[int]
    ) -> None:
        """It is made when only the first and the last workgroup have run."""
        self._grid = grid
        self._buffers = buffers
        self.cells: dict[int, torch.Tensor] = {}
        """What those two have updated, by the buffer's place among the launch's."""
        for index, (footprint, marks) in enumerate(
            zip(footprints.each, footprints.marks, strict=True)
        ):
            if footprint.atomic_writes and len(marks.cells) <= _MOST_CELLS:
                self.cells[index] = (marks.cells & WRITTEN).nonzero().view(-1)

    def partners(self, singles: Mapping[int, SampleRun]) -> list[int]:
        """Those of the first and the last workgroup. Empty unless axes of the grid show them."""
        steps = [1, self._grid[0], self._grid[0] * self._grid[1]]
        long_axes = [axis for axis in range(3) if self._grid[axis] > 1]
        if not self.cells or any(steps[axis] not in singles for axis in long_axes):
            return []

        def is_split(axis: int) -> bool:
            pairs = ((singles[0].writes[i], singles[steps[axis]].writes[i]) for i in self.cells)
            return all(
                (b.start_bytes, b.end_bytes, b.new_bytes) == (a.start_bytes, a.end_bytes, 0)
                for a, b in pairs
            )

        split = list(filter(is_split, long_axes))
        groups = math.prod(self._grid[axis] for axis in long_axes if axis not in split)
        covers = (
            groups * singles[0].writes[i].new_bytes / self._buffers[i].memory.nbytes
            for i in self.cells
        )
        if not split or groups == 1 or max(covers) > _MOST_COVER:
            return []
        offsets = numpy.zeros(1, int)
        for axis in split:
            offsets = numpy.add.outer(offsets, steps[axis] * numpy.arange(self._grid[axis])).ravel()
        return [*offsets.tolist(), *(math.prod(self._grid) - 1 - offsets).tolist()]
