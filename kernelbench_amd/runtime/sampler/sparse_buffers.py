"""A plan's buffers at real size, each with what is known of its values.

A value is known if it is what a run of the whole plan would have made.
"""

import random
from dataclasses import dataclass
from typing import Literal

import torch

from ..plans.arguments import named, tensor_in
from ..plans.steps import View
from ..tensors.addresses import bytes_in
from ..tensors.repeating import PERIOD, lazy_zeros, repeat_over

READ, WRITTEN, KNOWN = 1, 2, 4
"""Bits of a cell's mark, and of a page's, as in the emulator's sampling.cpp."""
PAGE_CELLS = 4096
Origin = Literal["input", "weight", "empty", "step"]


@dataclass
class Marks:
    """A byte for each cell, which is one element of the buffer, and one for each page of them."""

    cells: torch.Tensor
    pages: torch.Tensor

    @classmethod
    def of(cls, count: int) -> "Marks":
        pages = count // PAGE_CELLS + 1
        return cls(lazy_zeros(pages * PAGE_CELLS, torch.uint8), lazy_zeros(pages, torch.uint8))

    def share_read_of_records(self, record_cells: int) -> float:
        """Of the records from which anything was read, the share of the cells that were."""
        pages = self.cells.view(-1, PAGE_CELLS)[self.pages & READ > 0]
        are_read = (pages & READ > 0).view(-1, record_cells)
        return (
            int(are_read.sum()) / (int(are_read.any(1).sum()) * record_cells) if len(pages) else 1
        )


@dataclass(eq=False)
class SparseBuffer:
    memory: torch.Tensor
    """All of it, as a vector of the type that it was made with."""
    origin: Origin
    is_known: bool = False
    marks: Marks | None = None
    """Where it is known, if only in places."""
    repeats: bool = False
    is_own_work: bool = False
    """Whether the submission's kernels may have had a part in what it holds."""
    held_bytes: int | None = None
    """At least so much of it was written, if launches wrote it."""

    @classmethod
    def unknown(cls, byte_count: int, dtype: torch.dtype, origin: Origin) -> "SparseBuffer":
        return cls(lazy_zeros(-(-byte_count // dtype.itemsize), dtype), origin)

    def repeat(self, period: torch.Tensor) -> None:
        if self.memory.nbytes > period.nbytes:
            repeat_over(self.memory, period)
        else:
            self.bytes[: self.memory.nbytes].copy_(period.view(torch.uint8)[: self.memory.nbytes])
        self.is_known, self.marks = True, None
        self.repeats = self.memory.nbytes > period.nbytes == PERIOD * self.memory.itemsize

    def fill(self, byte: int) -> None:
        count = min(PERIOD * self.memory.itemsize, self.memory.nbytes)
        self.repeat(torch.full([count], byte, dtype=torch.uint8))

    def forget(self) -> None:
        self.is_known, self.marks = False, None

    @property
    def bytes(self) -> torch.Tensor:
        return bytes_in(self.memory.untyped_storage())

    @property
    def seems_zeroed(self) -> bool:
        ends = (self.bytes[:PAGE_CELLS], self.bytes[-PAGE_CELLS:])
        return self.is_known and not any(end.any() for end in ends)

    def tensor(self, view: View) -> torch.Tensor:
        return tensor_in(self.memory.untyped_storage(), view)

    def is_covered_by(self, view: View) -> bool:
        return view_bytes(view) == self.memory.nbytes

    def marks_of(self, view: View) -> torch.Tensor | None:
        if self.marks is None or named(view.dtype).itemsize != self.memory.itemsize:
            return None
        return self.marks.cells.as_strided(view.shape, view.strides, view.offset)

    def knows(self, view: View) -> bool:
        marks = self.marks_of(view)
        if marks is None or not marks.numel():
            return self.is_known or 0 in view.shape
        # The ends settle most questions, without a page fault for each page of marks.
        ends = (marks[(end,) * marks.dim()] & KNOWN for end in (0, -1))
        return all(ends) and self._has_pages(view) and bool((marks & KNOWN).all())

    def mark_known(self, view: View) -> None:
        self.repeats = False
        if self.is_known or self.is_covered_by(view):
            self.is_known, self.marks = True, None
            return
        self.marks = self.marks or Marks.of(len(self.memory))
        if (marks := self.marks_of(view)) is not None:
            marks.fill_(KNOWN)
            self.marks.pages[view.offset // PAGE_CELLS : end_of(view) // PAGE_CELLS + 1] = KNOWN

    def mark_cells_known(self, cells: torch.Tensor) -> None:
        if self.marks:
            self.marks.cells[cells] |= KNOWN
            self.marks.pages[cells // PAGE_CELLS] |= KNOWN

    def known_runs(self, count: int, chance: random.Random) -> list[torch.Tensor]:
        """The known cells of some pages: the last, the first, and others."""
        if self.is_known:
            pages: range | list[int] = range(-(-len(self.memory) // PAGE_CELLS))
        else:
            pages = (self.marks.pages & KNOWN).nonzero().view(-1).tolist() if self.marks else []
        chosen = [*pages[-1:], *pages[:1], *chance.sample(pages, min(count, len(pages)))]
        runs = []
        for start in (page * PAGE_CELLS for page in dict.fromkeys(chosen)):
            cells = torch.arange(start, min(start + PAGE_CELLS, len(self.memory)))
            runs.append(cells[self.marks.cells[cells] & KNOWN > 0] if self.marks else cells)
        return [run for run in runs if len(run)]

    def _has_pages(self, view: View) -> bool:
        assert self.marks is not None
        pages = int((self.marks.pages & KNOWN).count_nonzero())
        return pages * PAGE_CELLS * self.memory.itemsize >= view_bytes(view)


def view_bytes(view: View) -> int:
    """An element that a stride of zero repeats counts once."""
    pairs = zip(view.shape, view.strides, strict=True)
    count = torch.Size(length if stride else min(length, 1) for length, stride in pairs).numel()
    return int(min(count, end_of(view) - view.offset) * named(view.dtype).itemsize)


def end_of(view: View) -> int:
    """In elements, from the start of its buffer."""
    if 0 in view.shape:
        return view.offset
    return view.offset + 1 + sum((n - 1) * s for n, s in zip(view.shape, view.strides, strict=True))
