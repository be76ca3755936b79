"""Which shapes within a task's ranges are valid, and how each can be judged on this target."""

from collections.abc import Mapping
from functools import cached_property

from ...files.cache import digest
from ...targets.base import Target
from ...tasks.loading import Constant, is_shape_of
from ...tasks.shapes import DeclaredShapes, Shape
from ...tasks.sizing.shrink import AFFORDABLE, Budget
from ...tasks.sizing.sizes import CARD_OVERHEAD_BYTES, Size, full_size, memory_needed_bytes
from ...tasks.sizing.trace import TaskTrace, trace_task, without_data
from ...tasks.task import Task
from .shape_run import Origin, ShapeRun

Sizes = dict[str, int]
"""One for each axis that has a range."""
# A *small* shape gets a trial on every distribution, in a fraction of a second.
SMALL_ON_CPU = Budget(elements=1 << 18, parameter_bytes=2 << 20, flops=50_000_000)
SMALL_ON_A_CARD = Budget(elements=1 << 24, parameter_bytes=128 << 20, flops=20_000_000_000)
# Beside large constants, these leave room for some dozens of rows.
_ROOM_FOR_ELEMENTS, _ROOM_FOR_FLOPS, _MOST_FLOPS_ON_CPU = 2, 70, 600_000_000
# A *large* shape may be twice the heaviest listed one, or else enough to pass a 32-bit index.
_LARGE_BYTES, _LARGE_FLOPS = 20 << 30, 500_000_000_000


class ShapeSpace:
    def __init__(
        self,
        task: Task,
        declared: DeclaredShapes,
        like: Shape,
        reduced: Mapping[str, Constant],
        target: Target,
    ) -> None:
        """`like` gives the constants that are no axes. A small shape has some `reduced`."""
        self.axes = declared.ranged
        self.like = like
        self._task = task
        self._declared = declared
        self._reduced = {name: value for name, value in reduced.items() if name not in self.axes}
        self._target = target
        self._traces: dict[str, TaskTrace | None] = {}

    @property
    def digest(self) -> str:
        target = self._target
        given = (repr(self.like.constants), self._reduced, target.is_gpu and target.memory_bytes)
        return digest(self._task.digest, given)

    def sizes_of(self, shape: Shape) -> Sizes:
        return {name: shape.constants[name] for name in self.axes}

    def is_valid(self, sizes: Sizes) -> bool:
        return is_shape_of(self._declared, self._at(sizes))

    @cached_property
    def smallest(self) -> Sizes:
        """Where constraints tie the axes together, it is as low as each can go in turn."""
        least = {name: axis.sizes[0] for name, axis in self.axes.items()}
        if self._trace(least, self._reduced):
            return least
        sizes = self.sizes_of(self.like)
        for name, axis in [*self.axes.items()] * 2:
            lower = (axis.at_most(sizes[name] >> shift) for shift in range(62, 0, -1))
            choices = (sizes | {name: size} for size in dict.fromkeys(lower))
            sizes = next((each for each in choices if self._trace(each, self._reduced)), sizes)
        return sizes

    @cached_property
    def ceilings(self) -> Sizes:
        """To trace some tasks is to make their tensors, so those stay within a listed shape."""
        heaviest = max(self._declared.listed, key=lambda shape: self._listed(shape).moved_bytes)
        try:
            without_data(self._at({}), {})
        except Exception:
            return self.sizes_of(heaviest)
        return {name: axis.sizes[-1] for name, axis in self.axes.items()}

    def excess(self, sizes: Sizes) -> float | None:
        """How many times a small shape's cost it has: 1 if it is small, None if it is not valid."""
        trace = self._trace(sizes, self._reduced)
        return max(self._small_budget.excess(trace)) if trace else None

    def is_affordable(self, sizes: Sizes) -> bool:
        """As a large shape: whole on a card, and by samples on the cpu target."""
        if not (trace := self._trace(sizes, {})):
            return False
        listed, target = list(map(self._listed, self._declared.listed)), self._target
        most_bytes = max(_LARGE_BYTES, *(2 * _bytes(each) for each in listed))
        most_flops = max(_LARGE_FLOPS, *(2 * each.flops for each in listed))
        needed_bytes = memory_needed_bytes(trace) + CARD_OVERHEAD_BYTES
        fits = not target.is_gpu or needed_bytes <= target.memory_bytes
        return fits and _bytes(trace) <= most_bytes and trace.flops <= most_flops

    def run_at(self, sizes: Sizes, origin: Origin) -> ShapeRun | None:
        """None if it cannot be judged."""
        shape = Shape(self.like.constants | sizes, is_timed=False)
        trace = self._trace(sizes, self._reduced)
        if trace and self.excess(sizes) == 1:
            return ShapeRun(origin, shape, Size(dict(self._reduced), trace), self.like)
        return ShapeRun(origin, shape, None, self.like) if self.is_affordable(sizes) else None

    @cached_property
    def _small_budget(self) -> Budget:
        is_gpu = self._target.is_gpu
        usual = SMALL_ON_A_CARD if is_gpu else SMALL_ON_CPU
        least = self._trace(self.smallest, self._reduced)
        if not least or not (is_gpu or AFFORDABLE.admits(least)):
            return usual
        flops = _ROOM_FOR_FLOPS * least.flops
        return Budget(
            max(usual.elements, _ROOM_FOR_ELEMENTS * least.elements),
            max(usual.parameter_bytes, _ROOM_FOR_ELEMENTS * least.parameter_bytes),
            max(usual.flops, 2 * least.flops, flops if is_gpu else min(flops, _MOST_FLOPS_ON_CPU)),
        )

    def _listed(self, shape: Shape) -> TaskTrace:
        return full_size(self._task.with_constants(shape.constants)).trace

    def _at(self, sizes: Sizes) -> Task:
        return self._task.with_constants(self.like.constants | sizes)

    def _trace(self, sizes: Sizes, overrides: Mapping[str, Constant]) -> TaskTrace | None:
        if (key := repr((sizes, overrides))) not in self._traces:
            try:
                trace = trace_task(self._at(sizes), overrides) if self.is_valid(sizes) else None
            except Exception:
                trace = None  # The task does not run at this shape.
            self._traces[key] = trace
        return self._traces[key]


def _bytes(trace: TaskTrace) -> int:
    return trace.input_bytes + trace.parameter_bytes + max(trace.peak_bytes, trace.output_bytes)
