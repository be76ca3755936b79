"""Puts a task's reference through the comparison as its own submission."""

import contextlib

import torch

from ...failures import Cause, Failure
from ...runtime.card_lock import card_lock
from ...settings import Settings
from ...targets.base import Target
from ...tasks.sizing.sizes import Size
from ...tasks.task import Task
from .comparison import Tolerances, is_finite
from .distributions import OWN
from .expectation import Expectation
from .health import Health
from .reference import Draw, OutsideDomain, Reference, derived_seed


def check_reference_passes(
    task: Task, size: Size, health: Health, target: Target, settings: Settings
) -> None:
    """Raises a `Failure` if a second model, built from the same seed, would be rejected."""
    seed = derived_seed(settings.seed, task.id)
    reference, twin = (
        Reference(task, size, target.torch_device, seed, settings.precision) for _ in range(2)
    )
    reference.traits = twin.traits = health.traits
    if not health.training:
        reference.model.eval()
        twin.model.eval()
    with card_lock(target), reference.on_device(), twin.on_device():
        for distribution in health.distributions:
            input_seed, call_seed = (
                derived_seed(seed, distribution, p) for p in ("inputs", "call")
            )
            draw, problem = Draw(distribution, input_seed, call_seed), None
            with contextlib.suppress(OutsideDomain), reference.domain_of(draw):
                problem = _compare(reference, twin, draw, Tolerances.of(settings))
            if problem:
                reason = f"the reference disagrees with itself on {distribution} inputs: {problem}"
                raise Failure(Cause.TASK_CANNOT_TELL, reason)


def _compare(
    reference: Reference, twin: Reference, draw: Draw, tolerances: Tolerances
) -> str | None:
    state = reference.state()
    outputs = reference.run(reference.inputs(draw), draw)
    answer: list[torch.Tensor] = twin.run(twin.inputs(draw), draw)
    if draw.distribution != OWN and not all(map(is_finite, outputs)):
        return None
    if [a.shape for a in answer] != [o.shape for o in outputs]:
        return "its output's shape changes"
    expectation = Expectation(reference, draw, state, outputs, tolerances)
    problem = expectation.problem_with(answer)
    is_void = problem and draw.distribution != OWN and not expectation.is_well_conditioned()
    return None if is_void else problem
