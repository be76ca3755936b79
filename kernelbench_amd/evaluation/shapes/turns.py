"""Calls one process on several shapes in turn, as a server would.

It finds a workspace that the first call has sized, and a launch that is cached for any shape.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any

import torch

from ...failures import Cause, Failure
from ...results import Result
from ...runtime.child_process import ChildProcess
from ...runtime.tensors.nested import tensors_in
from ...tasks.loading import is_shape_of, load_task
from ...tasks.shapes import DeclaredShapes, Shape
from ...tasks.sizing.sizes import Size
from ...tasks.sizing.trace import meta_tensors, trace_task
from ...tasks.task import Task
from ..checks.distributions import OWN, inputs_from
from ..checks.sanitizer_faults import refuse_harmful
from ..checks.schedule import Step
from ..checks.trial import TrialRunner
from .shape_run import Origin, ShapeRun

_Turn = tuple[Shape, Size]


def run_in_turn(
    task: Task, declared: DeclaredShapes, passed: Sequence[tuple[ShapeRun, Result]]
) -> ShapeRun | None:
    """From the least to the most, and back. None if fewer than two shapes have passed."""
    turns = [(run.shape, run.size) for run, _ in passed if run.size]
    if len(turns) < 2:
        turns += [
            turn for run, row in passed if run.is_listed for turn in _as_judged(task, run, row)
        ]
    if len(turns) < 2:
        return None
    turns.sort(key=lambda turn: turn[1].trace.elements)
    least, middle, most = turns[0], turns[len(turns) // 2], turns[-1]
    sibling = _with_the_same_model(task, declared, most, least[0])
    order = [least, *filter(None, [sibling]), most, sibling or middle, least]
    order = [next(alike) for _, alike in groupby(order, lambda turn: turn[0].constants)]
    like = next(run.shape for run, _ in passed if run.is_listed)
    return ShapeRun(Origin.IN_TURN, most[0], most[1], like, turns=tuple(order))


def _as_judged(task: Task, run: ShapeRun, row: Result) -> list[_Turn]:
    """Not one that has passed by samples alone."""
    if (
        any(finding.get("kind") == "hard_coded_size" for finding in row.findings)
        and row.size == "full"
    ):
        return []
    overrides = row.quick_size_overrides or row.size_overrides
    return [
        (
            run.shape,
            Size(overrides, trace_task(task.with_constants(run.shape.constants), overrides)),
        )
    ]


def _with_the_same_model(
    task: Task, declared: DeclaredShapes, turn: _Turn, lower: Shape
) -> _Turn | None:
    """`turn`, with those sizes of `lower` on which the constructor does not depend."""
    (shape, size), found = turn, None
    for name in (name for name in declared.ranged if name not in size.overrides):
        constants = (found or turn)[0].constants | {name: lower.constants[name]}
        changed = task.with_constants(constants)
        with suppress(Exception):  # The task does not run at that shape, or needs values to.
            is_valid = is_shape_of(declared, changed)
            pair = (changed, task.with_constants(shape.constants))
            if is_valid and len({_model_of(each, size) for each in pair}) == 1:
                trace = trace_task(changed, size.overrides)
                found = (Shape(constants), Size(size.overrides, trace))
    return found if found and found[0].constants != shape.constants else None


def _model_of(task: Task, size: Size) -> str:
    with meta_tensors():
        module = load_task(task, size.overrides)
        arguments = module.get_init_inputs()
        return model_of(arguments, module.Model(*arguments))


def model_of(arguments: list[Any], model: torch.nn.Module) -> str:
    """Equal for two shapes that one instance can serve."""
    return repr((arguments, [weight.shape for weight in tensors_in(model.state_dict())]))


def check_turn(
    run: ShapeRun, number: int, runner: TrialRunner, child: ChildProcess, distributions: list[str]
) -> None:
    """One plain call, at the shape that has this number among the turns."""
    shapes = [shape.describe() for shape, _ in run.turns[: number + 1]]
    where = f"at {shapes.pop()}, after its process was called at {' and then '.join(shapes)}"
    try:
        for name in (*distributions, OWN):
            if trial := runner.run(runner.draw_for(Step(name)), partial(child.call, way="plain")):
                refuse_harmful(child.faults, f"on {inputs_from(name)}")
                if problem := trial.problem():
                    raise Failure(Cause.WRONG_OUTPUT, f"on {inputs_from(name)}, {problem}")
                return
    except Failure as failure:
        if not number or failure.cause not in Cause.WRONG_RUN:
            raise
        cure = "Look for a workspace, a size or a graph that it keeps from an earlier call"
        reason = f"{where}: {failure.reason.removesuffix('.')}. {cure}"
        raise Failure(failure.cause, reason, failure.log) from None
