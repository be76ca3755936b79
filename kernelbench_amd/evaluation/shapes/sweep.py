"""The order of a task's shapes: listed, drawn, several in turn, and shrunk after a failure."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...failures import Cause, Failure
from ...files.text import one_line
from ...results import Result, Status
from ...settings import Settings
from ...targets.base import Target
from ...tasks.loading import Constant, blaming_the_task, checked_shapes, load_task
from ...tasks.shapes import MOST_SHAPES, BadShapes, DeclaredShapes, Shape
from ...tasks.task import Task
from ..checks.reference import derived_seed
from .drawing import drawn_runs
from .minimising import next_or_smallest
from .shape_health import is_trivial
from .shape_run import Origin, ShapeRun
from .shape_space import ShapeSpace, Sizes
from .turns import run_in_turn

Judged = tuple[ShapeRun, Result]
# These may be the fault of one shape, and are quick to meet again.
OF_ONE_SHAPE = (Status.INCORRECT, Status.RUNTIME_ERROR, Status.SHORTCUT)
# A large shape takes several times as long as a small one.
_SHRINKING_STEPS, _STEPS_FOR_A_LARGE_SHAPE = 60, 3
_MOST_EDGES = 32


def most_runs(settings: Settings) -> int:
    return MOST_SHAPES + settings.drawn_shapes + _MOST_EDGES + _SHRINKING_STEPS


@dataclass(frozen=True)
class Sweep:
    """It travels with the attempt."""

    declared: DeclaredShapes
    pending: tuple[ShapeRun, ...]
    """The first is being judged."""
    judged: tuple[Judged, ...] = ()
    is_partial: bool = False
    """The user has chosen one shape."""

    def of(self, *origins: Origin) -> list[Judged]:
        return [(run, row) for run, row in self.judged if run.origin in origins]

    def doing(self) -> str:
        """The line of progress for the run that is about to start."""
        run = self.pending[0]
        if run.turns:
            return "calling it on several shapes in turn"
        number = len(self.of(run.origin)) + 1
        place = f"{run.origin} shape {number} of {number + len(self.pending) - 1}"
        place = "the chosen shape" if self.is_partial else place
        return one_line(
            f"{'shrinking' if run.origin is Origin.SHRUNK else place}: {run.shape.describe()}"
        )

    @property
    def first_fault(self) -> Judged | None:
        return next((pair for pair in self.judged if pair[1].status in OF_ONE_SHAPE), None)

    @property
    def smallest_fault(self) -> Judged | None:
        """Each shrunk shape that fails is smaller than those before it."""
        first = self.first_fault
        alike = (
            p for p in self.of(Origin.SHRUNK)[::-1] if first and p[1].status == first[1].status
        )
        return next(alike, first)


def start_sweep(task: Task, wanted: str) -> Sweep | None:
    """None for a task that has one shape. `wanted` is the setting `shape`."""
    declared = checked_shapes(task)
    if declared and not wanted:
        return Sweep(declared, tuple(ShapeRun(Origin.LISTED, shape) for shape in declared.listed))
    if declared:
        run = ShapeRun(Origin.LISTED, replace(_chosen(task, declared, wanted), is_timed=True))
        return Sweep(declared, (run,), is_partial=True)
    if wanted not in ("", "1"):
        reason = "the task has only one shape, so --kb-shape cannot choose another. Leave it out."
        raise Failure(Cause.MISSING_FEATURE, reason)
    return None


def _chosen(task: Task, declared: DeclaredShapes, wanted: str) -> Shape:
    try:
        shape = declared.chosen(wanted)
        with blaming_the_task(task):
            objection = declared.objection(
                vars(load_task(task.with_constants(shape.constants), {}))
            )
        if objection:
            raise BadShapes(f"{objection}. Choose another.")
    except BadShapes as error:
        raise Failure(Cause.MISSING_FEATURE, f"--kb-shape={wanted[:200]} {error}") from None
    return shape


def advanced(sweep: Sweep, row: Result, task: Task, settings: Settings, target: Target) -> Sweep:
    """`row` is that of the first pending run. With none pending, the sweep is over."""
    run, *rest = sweep.pending
    sweep = replace(sweep, pending=(), judged=(*sweep.judged, (run, row)))
    is_fault = row.status in OF_ONE_SHAPE
    if ends_the_sweep(run, row) or sweep.is_partial:
        return sweep
    if rest and (run.is_listed or not is_fault):
        return replace(sweep, pending=tuple(rest))
    may_draw = bool(sweep.declared.ranged and settings.drawn_shapes)
    following: Sequence[ShapeRun | None] = []
    if fault := sweep.first_fault:
        if may_draw and fault[0].origin is not Origin.IN_TURN:
            following = [_shrunk(sweep, _space(sweep, task, target), fault)]
    elif run.is_listed and may_draw and _passed(sweep.judged):
        chance = random.Random(derived_seed(settings.seed, task.id, "shapes"))
        # On a card, a size that is reduced on request is never sampled at its real one.
        has_large = not (target.is_gpu and settings.size == "small")
        space = _space(sweep, task, target)
        following = drawn_runs(space, settings.drawn_shapes, has_large, chance)
    if not (fault or following or run.origin is Origin.IN_TURN):
        following = [run_in_turn(task, sweep.declared, _passed(sweep.judged))]
    return replace(sweep, pending=tuple(filter(None, following)))


def ends_the_sweep(run: ShapeRun, row: Result) -> bool:
    """Whether its status is the whole row's, whatever other shapes might give."""
    if run.origin is Origin.SHRUNK:
        return False
    is_final = row.status in (Status.COMPILE_ERROR, Status.TIMEOUT, Status.HARNESS_ERROR)
    # A task need not be defined everywhere in its ranges.
    return is_final or (run.is_listed and row.status == Status.INVALID_TASK)


def _passed(judged: Sequence[Judged]) -> list[Judged]:
    return [
        (run, row) for run, row in judged if row.status == Status.PASSED and not is_trivial(row)
    ]


def _space(sweep: Sweep, task: Task, target: Target) -> ShapeSpace:
    """Constants are reduced only as far as the submission is known to allow."""
    listed = sweep.of(Origin.LISTED)
    fault = sweep.first_fault
    passed = _passed(listed)
    like = fault[0].shape if fault and fault[0].is_listed else (passed or listed)[0][0].shape
    reduced: dict[str, Constant] = {}
    for _, row in passed[:1]:
        reduced = row.quick_size_overrides or row.size_overrides
    return ShapeSpace(task, sweep.declared, like, reduced, target)


def _shrunk(sweep: Sweep, space: ShapeSpace, fault: Judged) -> ShapeRun | None:
    steps = sum(1 if run.size else _STEPS_FOR_A_LARGE_SHAPE for run, _ in sweep.of(Origin.SHRUNK))
    if steps >= _SHRINKING_STEPS:
        return None
    row, failing = fault[1], space.sizes_of(fault[0].shape)
    known = {
        repr(space.sizes_of(other.shape)): found.status == row.status
        for other, found in sweep.of(Origin.DRAWN, Origin.SHRUNK)
    }

    def fails(sizes: Sizes) -> bool | None:
        answer = known.get(repr(sizes))
        return False if answer is None and not space.run_at(sizes, Origin.SHRUNK) else answer

    as_reduced = {name: row.size_overrides.get(name, size) for name, size in failing.items()}
    sizes, is_done = next_or_smallest(space.axes, failing, [space.smallest, as_reduced], fails)
    run = None if is_done else space.run_at(sizes, Origin.SHRUNK)
    # What only a large shape has shown is a matter of its size, and not of its values.
    is_of_size = fault[0].origin is Origin.DRAWN and not fault[0].size
    is_plain = row.status != Status.SHORTCUT and (row.trials <= 1 or is_of_size)
    return run and replace(run, is_values_only=is_plain)
