"""The search for a reduced size. docs/tasks.md states its rules."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

from ..loading import Constant, declared_shapes, is_shape_of, size_constants
from ..task import Task
from .trace import TaskTrace, trace_task

_SHORT_AXIS = 64
_FEW_HEADS = 8
_STRUCTURAL = re.compile(r"kernel|stride|pad|dilation|patch|window|pool|layers", re.IGNORECASE)
_HEADS = re.compile(r"heads?$", re.IGNORECASE)
_EXTENT = re.compile(r"depth|height|width|^[dhw]$", re.IGNORECASE)
_BATCH = re.compile(r"batch(_?size)?|bs|b", re.IGNORECASE)
# A reduction that was longer than one of these stays so: the usual workgroup, the largest, and
# just short of the largest loading four elements a thread. Real kernels go wrong, as in
# `-inf - -inf`, if threads that always have work at full size are left with none.
_WORKGROUP_SIZES = (256, 1024, 4095)
_LEAST_GAIN = 0.05
_FEWEST_INNER_ROWS = 32
# A size that is a power of two times an odd number up to this is only ever halved.
_LARGEST_ODD_FACTOR = 15
# The ranks of constants, of which the highest shrink first.
_ROW, _INNER, _BATCH_LIKE, _LEADING = range(4)


@dataclass(frozen=True)
class Budget:
    elements: int
    parameter_bytes: int
    flops: int

    def excess(self, trace: TaskTrace) -> list[float]:
        """Each measure over its limit; 1 where it is within it."""
        names = ("elements", "parameter_bytes", "flops")
        return [max(getattr(trace, name) / getattr(self, name), 1.0) for name in names]

    def admits(self, trace: TaskTrace) -> bool:
        return max(self.excess(trace)) == 1


# About a third of a second a call for a plain kernel on the emulator.
COMFORTABLE = Budget(elements=1 << 20, parameter_bytes=8 << 20, flops=300_000_000)
TOLERABLE = Budget(elements=1 << 23, parameter_bytes=128 << 20, flops=4_500_000_000)
# For a submission that needs the real inner sizes, where every trial is at one size.
LIGHT = Budget(elements=1 << 22, parameter_bytes=64 << 20, flops=600_000_000)
# Worth a wait when nothing smaller will do.
AFFORDABLE = Budget(elements=1 << 25, parameter_bytes=512 << 20, flops=10_000_000_000)
# For the many trials of a submission that is slow at any of those.
QUICK = Budget(elements=1 << 17, parameter_bytes=1 << 20, flops=30_000_000)
_HEAVY = Budget(elements=1 << 22, parameter_bytes=128 << 20, flops=1_000_000_000)
# A declared axis goes below these, in turn, only if the task is still over its budget. The second
# of each pair is for one that a sum runs along, whose faults need several tiles to show.
_AXIS_FLOORS = ((256, 1024), (64, 512), (16, 256), (2, 256), (2, 128), (2, 32), (1, 8), (1, 1))


@dataclass(frozen=True)
class _Stage:
    """Shrinks until `budget` is met. A value keeps its remainder by `tile`, and has a floor."""

    budget: Budget
    tile: int
    floor: int
    row_batch_floor: int
    """For a batch that is the rows of a matrix, which kernels tile like any other axis."""
    long_reductions: tuple[int, ...] = _WORKGROUP_SIZES
    parts_equal_sizes: bool = False
    moves_short_extents: bool = False
    moves_short_batches: bool = False
    """Whether heads, and other short axes that are batch-like, may shrink."""
    only_halves: bool = True


_STAGES = (
    _Stage(COMFORTABLE, tile=1024, floor=2048, row_batch_floor=256),
    _Stage(COMFORTABLE, tile=256, floor=256, row_batch_floor=128),
    _Stage(COMFORTABLE, tile=128, floor=128, row_batch_floor=128),
    _Stage(TOLERABLE, tile=64, floor=64, row_batch_floor=32),
    _Stage(TOLERABLE, tile=16, floor=32, row_batch_floor=8),
    _Stage(TOLERABLE, tile=16, floor=16, row_batch_floor=8, moves_short_batches=True),
    _Stage(TOLERABLE, tile=128, floor=128, row_batch_floor=128, only_halves=False),
    _Stage(TOLERABLE, tile=16, floor=32, row_batch_floor=8, only_halves=False),
)
# A failure at the size that these give is never the verdict, so they may be less faithful.
_QUICK_STAGES = (
    _Stage(QUICK, tile=128, floor=128, row_batch_floor=128),
    _Stage(QUICK, tile=128, floor=128, row_batch_floor=128, long_reductions=(256, 1024)),
    _Stage(QUICK, tile=64, floor=64, row_batch_floor=64, long_reductions=(256,)),
    _Stage(QUICK, tile=16, floor=16, row_batch_floor=32, long_reductions=(256,)),
    _Stage(QUICK, 64, 64, 32, long_reductions=()),
    _Stage(QUICK, 16, 16, 32, long_reductions=(), parts_equal_sizes=True),
    # Only for a task that is still heavy, as a kernel is likelier to hard-code a short axis.
    _Stage(_HEAVY, 4, 4, 32, (), moves_short_extents=True, only_halves=False),
)

# A constant's name, and the position in it if it is a tuple or a list.
_Knob = tuple[str, int | None]


def shrink(task: Task, full: TaskTrace) -> tuple[dict[str, Constant], TaskTrace]:
    """The constants to override, and the trace at that size."""
    search = _Search(task, full)
    search.reduce_axes(COMFORTABLE)
    if not (search.has_axes and TOLERABLE.admits(search.trace)):
        for stage in _STAGES:
            search.run(stage)
    return search.overrides(search.values), search.trace


def shrink_batches(task: Task, full: TaskTrace) -> tuple[dict[str, Constant], TaskTrace]:
    """The leading axis goes first, and other batch-like ones only if that is not enough."""
    search = _Search(task, full)
    stages = [stage for stage in _STAGES if stage.only_halves]
    search.reduce_axes(LIGHT)
    # A trial on only a few rows would have too few outputs to show a rare error.
    for stage in (stage for stage in stages if stage.row_batch_floor >= _FEWEST_INNER_ROWS):
        search.run(replace(stage, budget=LIGHT), least_rank=_LEADING)
    for stage in stages:
        search.run(replace(stage, budget=AFFORDABLE), least_rank=_BATCH_LIKE)
    return search.overrides(search.values), search.trace


def shrink_further(
    task: Task, full: TaskTrace, overrides: Mapping[str, Constant], keeps_rows: bool
) -> tuple[dict[str, Constant], TaskTrace]:
    """With `keeps_rows`, the weights and the last axes of the inputs stay as they are."""
    search = _Search(task, full)
    search.values |= _knobs(overrides)
    search.trace = trace_task(task, overrides)
    search.reduce_axes(QUICK)
    is_enough = search.has_axes and COMFORTABLE.admits(search.trace)
    for stage in () if is_enough else _QUICK_STAGES:
        if not keeps_rows or stage.floor >= _SHORT_AXIS:
            search.run(stage, _INNER if keeps_rows else _ROW)
    return search.overrides(search.values), search.trace


def _knobs(constants: Mapping[str, Constant]) -> dict[_Knob, int]:
    knobs: dict[_Knob, int] = {}
    for name, value in constants.items():
        items = [(None, value)] if isinstance(value, int) else enumerate(value)
        knobs |= {(name, index): item for index, item in items}
    return knobs


def is_batch(name: str) -> bool:
    return bool(_BATCH.fullmatch(name))


def _is_heads(knob: _Knob) -> bool:
    return bool(_HEADS.search(knob[0]))


class _Search:
    def __init__(self, task: Task, full: TaskTrace) -> None:
        self._task = task
        self._full = self.trace = full
        self._constants = size_constants(task)
        self._original = _knobs(self._constants)
        self.values = dict(self._original)
        self._free = [knob for knob in self._original if not _STRUCTURAL.search(knob[0])]
        self._movable = [
            knob
            for knob in self._free
            if is_batch(knob[0]) or (self._original[knob] > _SHORT_AXIS and not _is_heads(knob))
        ]
        self._declared = declared_shapes(task)
        self._axes = self._declared.axes if self._declared else {}
        self.has_axes = bool(self._declared and self._declared.ranged)
        self._batch_is_rows = all(len(shape) <= 2 for shape in full.input_shapes)
        self._ranks: dict[_Knob, int] = {}

    def overrides(self, values: dict[_Knob, int]) -> dict[str, Constant]:
        changed = {knob[0] for knob, value in values.items() if value != self._original[knob]}
        return {
            name: values[name, None]
            if isinstance(constant, int)
            else [values[name, index] for index in range(len(constant))]
            for name, constant in self._constants.items()
            if name in changed
        }

    def reduce_axes(self, budget: Budget) -> None:
        """A kernel has to suit every size of a declared axis, so those may go as low as need be."""
        is_summed = cache(self._is_summed)
        for floors in _AXIS_FLOORS if self.has_axes else ():
            # An axis that adds little, as rows do beside large weights, is worth keeping.
            pending = [name for name in self._axes if (name, None) in self.values]
            while pending and not budget.admits(self.trace):
                name = max(pending, key=lambda name: self.values[name, None])
                steps = self._axis_steps(name, floors[is_summed(name)])
                if not any(self._try({(name, None): size}, budget) for size in steps):
                    pending.remove(name)

    def _is_summed(self, name: str) -> bool:
        def lengths(trace: TaskTrace) -> set[int]:
            return {*trace.contractions.values(), *trace.reductions.values()}

        for size in self._axis_steps(name, 1):
            with suppress(Exception):  # The task does not run at this size.
                trace = trace_task(self._task, self.overrides(self.values | {(name, None): size}))
                value = self.values[name, None]
                longest = max(lengths(self.trace) - lengths(trace), default=0)
                # A few heads may multiply a long sum, which the other axis then keeps long.
                return value <= longest and not (value <= _FEW_HEADS and longest > _SHORT_AXIS)
        return False

    def _axis_steps(self, name: str, floor: int) -> list[int]:
        """About a half first. A quarter may help where a half gains too little or is refused."""
        axis, size = self._axes[name], self.values[name, None]
        sizes = []
        for part in (size // 2, size // 4):
            # The same remainder by the largest tile that fits, so that a tail stays a tail.
            tile = 1 << max(part.bit_length() - 2, 0)
            sizes.append(axis.at_most(part + (size - part) % tile))
        # Long axes that differ stay so, or a window would no longer slide along its context.
        others = (k for k in self.values if self._original[k] != self._original[name, None])
        taken = {self.values[k] for k in others if self.values[k] > _SHORT_AXIS}
        sizes = [axis.at_most(each * 3 // 2) if each in taken else each for each in sizes]
        return [each for each in dict.fromkeys(sizes) if floor <= each < size]

    def run(self, stage: _Stage, least_rank: int = _ROW) -> None:
        if stage.moves_short_extents:
            self._movable = [k for k in self._free if k in self._movable or _EXTENT.search(k[0])]
        if stage.budget.admits(self.trace):
            return
        if stage.moves_short_batches:
            self._movable = [k for k in self._free if k in self._movable or self._rank(k) > _INNER]
        pending = [knob for knob in self._movable if self._rank(knob) >= least_rank]
        while pending and not stage.budget.admits(self.trace):
            knob = max(pending, key=self._urgency)
            if not any(self._try(step, stage.budget, stage) for step in self._steps(knob, stage)):
                pending.remove(knob)

    def _urgency(self, knob: _Knob) -> tuple[bool, bool, int]:
        return is_batch(knob[0]), self._rank(knob) > _INNER, self.values[knob]

    def _rank(self, knob: _Knob) -> int:
        """A constant is batch-like if no weight and no length of a sum depends on it."""
        if knob not in self._ranks:
            full, value = self._full, self._original[knob]
            twins = [k for k in self._movable if self._original[k] == value and not is_batch(k[0])]
            try:
                doubled = self._original | dict.fromkeys([knob, *twins], 2 * value)
                trace = trace_task(self._task, self.overrides(doubled))
            except Exception:
                trace = TaskTrace()  # The task does not run at that size.
            is_inner = any(
                getattr(trace, name) != getattr(full, name)
                for name in ("parameter_bytes", "contractions", "reductions")
            )
            inner_axes = [[shape[1:] for shape in t.input_shapes] for t in (trace, full)]
            rank = _LEADING if inner_axes[0] == inner_axes[1] else _BATCH_LIKE
            if is_inner:
                rows = [
                    (t.parameter_bytes, [s[-1:] for s in t.input_shapes]) for t in (trace, full)
                ]
                rank = _INNER if rows[0] == rows[1] else _ROW
            self._ranks[knob] = _LEADING if is_batch(knob[0]) else rank
        return self._ranks[knob]

    def _steps(self, knob: _Knob, stage: _Stage) -> Iterator[dict[_Knob, int]]:
        value = self.values[knob]
        twins = [
            other
            for other in self._movable
            if other != knob
            and (self._original[other], self.values[other]) == (self._original[knob], value)
        ]
        # Equal sizes stay equal, as a kernel may take a matrix for square. A batch is equal to
        # another size only by chance, unless the task fails without it.
        groups = [[knob], [knob, *twins]] if is_batch(knob[0]) else []
        groups = groups or [[knob, *(twin for twin in twins if not is_batch(twin[0]))]]
        if stage.parts_equal_sizes:
            groups = [[knob]]
        for group in groups[: 2 if twins else 1]:
            for smaller in self._smaller_values(knob, stage):
                yield dict.fromkeys(group, smaller)
                # A norm's groups keep their length only if there are fewer of them.
                fewer = {
                    other: self.values[other] * smaller // value
                    for other in self._movable
                    if "group" in other[0] and other not in group
                }
                if fewer:
                    yield fewer | dict.fromkeys(group, smaller)

    def _smaller_values(self, knob: _Knob, stage: _Stage) -> list[int]:
        """About half first; then a little more, in case half breaks a rule."""
        value = self.values[knob]
        tile, floor = (1, 2) if _is_heads(knob) else (stage.tile, stage.floor)
        if is_batch(knob[0]):
            floor = stage.row_batch_floor if self._batch_is_rows else 2
            tile = min(floor, tile) if self._batch_is_rows else 1
            if not self._batch_is_rows and stage.tile == _STAGES[0].tile:
                tile = floor = 4
        lowest = max(value // 2 - 1, floor)
        first = lowest + (value - lowest) % tile if tile > 1 else max(value // 2, floor)
        taken = {
            self.values[other]
            for other in self._movable
            if self._original[other] != self._original[knob]
        }
        sizes = list(range(first, value, tile)[:8])
        if stage.only_halves and value // (value & -value) <= _LARGEST_ODD_FACTOR < value:
            # Then any tile that divides the real size divides this one too, or is larger than it.
            halves = (value >> shift for shift in range(1, value.bit_length()))
            sizes = [size for size in halves if size >= floor and value % size == size % 2 == 0]
            sizes = [size for size in sizes if size % min(tile, floor // 2) == 0]
        return [size for size in sizes if size not in taken][:5]

    def _try(self, step: dict[_Knob, int], budget: Budget, stage: _Stage | None = None) -> bool:
        """With a `stage`, the size has to keep its rules."""
        values = self.values | step
        overrides, declared = self.overrides(values), self._declared
        if declared and not is_shape_of(declared, self._task, overrides):
            return False
        try:
            trace = trace_task(self._task, overrides)
        except Exception:
            return False  # The task does not run at this size.
        pairs = zip(budget.excess(trace), budget.excess(self.trace), strict=True)
        helps = any(
            new < old and (new == 1 or new <= (1 - _LEAST_GAIN) * old) for new, old in pairs
        )
        # A rule that the declared axes have broken can only be kept from there on.
        base = self.trace if self.has_axes else self._full
        if not helps or (stage and not _is_faithful(trace, base, stage.long_reductions)):
            return False
        self.values, self.trace = values, trace
        return True


def _is_faithful(small: TaskTrace, full: TaskTrace, long_reductions: tuple[int, ...]) -> bool:
    ranks = [list(map(len, t.input_shapes + t.output_shapes)) for t in (small, full)]
    if small.state_keys != full.state_keys or ranks[0] != ranks[1]:
        return False
    axes = {
        pair
        for shapes in zip(full.input_shapes, small.input_shapes, strict=True)
        for pair in zip(*shapes, strict=True)
    }
    return (
        # Otherwise a kernel that swaps two axes would pass.
        all(a[1] != b[1] for a, b in combinations(axes, 2) if a[0] != b[0])
        and all(
            small.reductions.get(use, length) == length
            for use, length in full.reductions.items()
            if length <= _SHORT_AXIS
        )
        and _stay_long(small.reductions, full.reductions, long_reductions)
        and _stay_long(small.contractions, full.contractions, long_reductions[:1])
    )


def _stay_long(small: dict[str, int], full: dict[str, int], limits: tuple[int, ...]) -> bool:
    return all(
        small[use] > limit
        for use in small.keys() & full.keys()
        for limit in (15, *limits)
        if full[use] > limit
    )
