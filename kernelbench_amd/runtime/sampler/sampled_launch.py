"""Chooses the workgroups of one launch that run, and bounds what all of them read and write."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, repeat

import numpy
import torch

from .atomic_sums import AtomicSum, Drift
from .footprints import ByteRange, Footprints, SampleRun
from .sparse_buffers import SparseBuffer
from .split_work import SplitWork

# In the emulator's units of work, of which it does about 4e9 in a second.
LAUNCH_WORK = 500_000_000
_WORKGROUP_WORK = 8_000_000_000
_SMALL_LAUNCH_WORK, _MOST_WORK_AT_THE_ENDS = 8_000_000_000, 40_000_000_000
_RANDOM_WORKGROUPS, _MOST_RANDOM_WORKGROUPS = 8, 64
_FEWEST_TO_SHOW_AN_ORDER = 8
# Where addresses do not rise with the workgroups, the last may be furthest out only by chance.
_UNORDERED_MARGIN = 4 / 3
# By Hoeffding's bound, a share exceeds its estimate from n draws by this over the root of n
# less than once in 100,000 times.
_BUSY_MARGIN = 2.5
_AT_EACH_END = 16
_CHUNK = 1 << 20


class SampledLaunch:
    def __init__(
        self,
        footprints: Footprints,
        buffers: list[SparseBuffer],
        grid: Sequence[int],
        effort: int,
        chance: random.Random,
        output_rows: int,
    ) -> None:
        self.count = math.prod(grid)
        self.runs: list[SampleRun] = []
        self._footprints = footprints
        self._buffers = buffers
        self._grid = grid
        self._effort = effort
        self._chance = chance
        self._output_rows = output_rows
        self._axes = [2, 1, 0]
        """From the one along which addresses grow most slowly to the fastest."""
        self.singles: dict[int, SampleRun] = {}
        """The runs of one workgroup each, by its number."""
        self.finished_cells: dict[int, torch.Tensor] = {}
        """By buffer, cells that all the workgroups which update them atomically have updated."""
        self._partners: list[int] = []
        self._drawn: list[int] = []
        self._has_counted_reads = True
        self._feeds_another_step = False
        self._sums = {i: AtomicSum(b) for i, b in enumerate(buffers) if AtomicSum.may_be(b)}

    @property
    def work(self) -> int:
        return sum(run.work for run in self.runs)

    @property
    def sampled_count(self) -> int:
        return sum(run.workgroups for run in self.runs)

    @property
    def is_whole(self) -> bool:
        return self.sampled_count == self.count and not self._footprints.is_abandoned

    def run(self, feeds_another_step: bool) -> None:
        self._feeds_another_step = feeds_another_step
        split = None
        for number, is_needed in self._telling_workgroups():
            if number not in self.singles:
                if not self._may_go_on(is_needed):
                    break
                self.singles[number] = self._run([number])
                for index, total in self._sums.items():
                    atomic_writes = self._footprints.each[index].atomic_writes
                    total.note_workgroup(atomic_writes, is_usual=number != self.count - 1)
                if len(self.singles) == 2:
                    split = SplitWork(self._footprints, self._buffers, self._grid)
        budget = LAUNCH_WORK * self._effort
        if split:
            self._finish(split, budget)
        if not self._may_go_on() or not self._run_from_the_ends(
            0, _AT_EACH_END, budget - self.work
        ):
            return
        # Each single one has paid for pages that its neighbours would have shared.
        each_work, work_left = self.runs[-1].work / self.runs[-1].workgroups, budget - self.work
        has_atomics = any(footprint.atomic_writes for footprint in self._footprints.each)
        work_to_finish = each_work * (self.count - self.sampled_count)
        is_wanted = feeds_another_step or has_atomics or self._footprints.has_acquired
        if work_to_finish <= (work_left if is_wanted else min(work_left, _SMALL_LAUNCH_WORK)):
            self._run_from_the_ends(_AT_EACH_END, self.count, 2 * work_left)
        elif feeds_another_step:
            work_left = min(work_left, _MOST_WORK_AT_THE_ENDS)
            more = int(work_left / each_work / 2)
            self._run_from_the_ends(_AT_EACH_END, _AT_EACH_END + more, work_left)

    def _finish(self, split: SplitWork, work_limit: int) -> None:
        partners = split.partners(self.singles)
        rest = [number for number in partners if number not in self.singles]
        if not partners or len(rest) * self.runs[-1].work > work_limit or not self._may_go_on(True):
            return
        run = self._run(rest, 2 * work_limit) if rest else None
        self._partners = rest[: run.workgroups] if run else []
        if self._partners == rest:
            self.finished_cells = split.cells

    def drift(self) -> Drift:
        """The worst among the totals that its workgroups add to."""
        each, seed = self._footprints.each, self._chance.getrandbits(32)
        is_unsure = any(f.has_unknown_reads and not f.atomic_writes for f in each)
        totals = () if is_unsure or self._footprints.has_acquired else self._sums.values()
        drifts = (total.drift(self.count, seed) for total in totals)
        return max(drifts, key=lambda drift: drift.error, default=Drift())

    def most_bytes(self, reach_of: Callable[[SampleRun], ByteRange], is_read: bool) -> float:
        """How much of one buffer the whole launch can reach."""
        if self.is_whole and (self._has_counted_reads or not is_read):
            return sum(reach_of(run).new_bytes for run in self.runs)
        if self._footprints.is_abandoned or self._footprints.has_acquired:
            return math.inf
        reaches = {number: reach_of(run) for number, run in self.singles.items()}
        seen = sum(reach_of(run).new_bytes for run in self.runs)
        each = max(reach_of(run).new_bytes / run.workgroups for run in self.runs)
        rest = self.count - self.sampled_count * (self._has_counted_reads or not is_read)
        # A grid may be large enough, and yet most of it lie outside the tensor.
        if drawn := [reaches[number] for number in self._drawn if number in reaches]:
            busy_share = sum(reach.end_bytes > 0 for reach in drawn) / len(drawn)
            each *= min(busy_share + _BUSY_MARGIN / math.sqrt(len(drawn)), 1)
        return max(seen, min(seen + rest * each, self._span_bytes(reaches, reach_of)))

    def least_written_bytes(self, index: int) -> int:
        """Workgroups that all write alike speak for the rest, but for the last, which may not.

        The last of each row of tiles may not either, so the span of the addresses is a limit too.
        """
        seen = sum(run.writes[index].new_bytes for run in self.runs)
        others = [run for number, run in self.singles.items() if number != self.count - 1]
        amounts = {run.writes[index].new_bytes for run in others}
        is_alike = len(amounts) == 1 and not self._footprints.each[index].atomic_writes
        if not is_alike or self.is_whole:
            return seen
        span_bytes = max(run.writes[index].end_bytes for run in self.runs)
        return max(seen, min((self.count - 1) * min(amounts), span_bytes))

    def _span_bytes(
        self, reaches: dict[int, ByteRange], reach_of: Callable[[SampleRun], ByteRange]
    ) -> float:
        """If no sampled address lies beyond those of the two workgroups at the ends, none does."""
        ordered = [reaches[number] for number in sorted(reaches, key=self._rank_of)]
        is_rising = all(
            a.start_bytes <= b.start_bytes and a.end_bytes <= b.end_bytes
            for a, b in pairwise(ordered)
        )
        if len(ordered) < _FEWEST_TO_SHOW_AN_ORDER or not ordered[0].end_bytes:
            return math.inf
        start, end = ordered[0].start_bytes, ordered[-1].end_bytes
        others = (reach for reach in map(reach_of, self.runs) if reach.end_bytes)
        is_inside = all(start <= reach.start_bytes and reach.end_bytes <= end for reach in others)
        return (end - start) * (1 if is_rising else _UNORDERED_MARGIN) if is_inside else math.inf

    def _telling_workgroups(self) -> Iterator[tuple[int, bool]]:
        """Each with whether it has to run, even if it is heavy."""
        yield from zip((self.count - 1, 0, self._chance.randrange(self.count)), repeat(True))
        # A 32-bit count of elements or of bytes runs out at these ranks.
        largest = max((buffer.memory for buffer in self._buffers), key=len, default=None)
        sizes = () if largest is None else (len(largest), largest.nbytes)
        edges = [self.count * n // size for size in sizes for n in (2**31, 2**32) if n < size]
        steps = [1, self._grid[0], self._grid[0] * self._grid[1]]
        long_axes = [axis for axis in range(3) if self._grid[axis] > 1]
        if len(long_axes) > 1:
            is_needed = bool(edges) or any(each.atomic_writes for each in self._footprints.each)
            yield from ((steps[axis], is_needed) for axis in long_axes)
            self._axes.sort(key=lambda axis: -self._stride_bytes(steps[axis], axis in long_axes))
        yield from zip(self._numbers(numpy.array(edges, int)).tolist(), repeat(True))
        ranks = [*(edge + step for edge in edges for step in (1, -1)), self.count - 2]
        near = self._numbers(numpy.clip(ranks, 0, self.count - 1)).tolist()
        wanted = min(_RANDOM_WORKGROUPS * self._effort, _MOST_RANDOM_WORKGROUPS, self.count)
        self._drawn = self._chance.sample(range(self.count), wanted)
        yield from zip([*near, *self._drawn], repeat(False))
        # Padding and tails lie at the ends of rows, which chance seldom meets if rows are long.
        for _ in range(wanted * (self.count > self._output_rows > 1)):
            rank = self.count * self._chance.randrange(1, self._output_rows) // self._output_rows
            yield from zip(self._numbers(numpy.array([rank - 1, rank])).tolist(), repeat(False))

    def _stride_bytes(self, number: int, is_long: bool) -> int:
        """How far what it touches lies from what the first workgroup does."""
        first, other = self.singles[0], self.singles.get(number)
        if other is None or not is_long:
            return 0
        sources = [
            index
            for index, buffer in enumerate(self._buffers)
            if buffer.origin in ("input", "step") and first.reads[index].end_bytes
        ]
        if self._feeds_another_step and sources and other.reads[sources[0]].end_bytes:
            # Then all the parts of a split row run together, wherever their results go.
            return other.reads[sources[0]].start_bytes - first.reads[sources[0]].start_bytes
        for mine, theirs in ((first.writes, other.writes), (first.reads, other.reads)):
            pairs = zip(mine, theirs, strict=True)
            strides = [b.start_bytes - a.start_bytes for a, b in pairs if a.end_bytes * b.end_bytes]
            if any(strides):
                return max(strides)
        return 0

    def _numbers(self, ranks: numpy.ndarray) -> numpy.ndarray:
        """A workgroup's rank is its place in the order of the addresses that it touches."""
        indices = numpy.unravel_index(ranks, [self._grid[axis] for axis in self._axes])
        x, y, z = (indices[self._axes.index(axis)] for axis in range(3))
        return numpy.asarray(x + self._grid[0] * (y + self._grid[1] * z))

    def _rank_of(self, number: int) -> list[int]:
        z, y, x = numpy.unravel_index(number, self._grid[::-1])
        return [int((x, y, z)[axis]) for axis in self._axes]

    def _may_go_on(self, is_needed: bool = False) -> bool:
        if self._footprints.is_abandoned or self._footprints.is_out_of_memory:
            return False
        return is_needed or self.work < LAUNCH_WORK * self._effort / 2

    def _run_from_the_ends(self, start: int, end: int, work_limit: float) -> bool:
        """Runs those that lie so far from either end, in turns. False if it had to stop."""
        end, work_limit = min(end, -(-self.count // 2)), work_limit + self.work
        # Marks for all of a large input would take too much memory and time.
        counts_reads = not start or work_limit <= 2 * _MOST_WORK_AT_THE_ENDS
        for first in range(start, end, _CHUNK):
            near = numpy.arange(first, min(first + _CHUNK, end))
            ranks = numpy.stack([self.count - 1 - near, near], axis=1).reshape(-1)
            numbers = self._numbers(ranks[:-1] if ranks[-1] == ranks[-2] else ranks)
            if len(numbers := numbers[~numpy.isin(numbers, [*self.singles, *self._partners])]):
                self._has_counted_reads &= counts_reads
                run = self._run(numbers, work_limit - self.work, counts_reads)
                if run.workgroups < len(numbers) or self._footprints.is_abandoned:
                    return False
        return True

    def _run(
        self, numbers: Sequence[int] | numpy.ndarray, limit: float = 0, counts_reads: bool = True
    ) -> SampleRun:
        workgroup_limit = max(_WORKGROUP_WORK, LAUNCH_WORK * self._effort)
        self.runs.append(self._footprints.run(numbers, (limit, workgroup_limit), counts_reads))
        return self.runs[-1]
