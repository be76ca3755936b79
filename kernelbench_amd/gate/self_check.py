"""Puts a task's reference through the comparison as its own candidate."""

import torch

from ..results import Status, Verdict
from ..settings import Settings
from ..sizing.sizes import Size
from ..targets.base import Target
from ..tasks import Task
from ..timing.lease import lease
from .comparison import is_finite
from .distributions import OWN
from .expectation import Expectation
from .health import Health
from .reference import Draw, Reference, derived_seed


def check_reference_passes(
    task: Task, size: Size, health: Health, target: Target, settings: Settings
) -> None:
    """Raises a `Verdict` if a second model, built from the same seed, would be rejected."""
    seed = derived_seed(settings.seed, task.id)
    reference, twin = (Reference(task, size, target.torch_device, seed) for _ in range(2))
    if not health.training:
        reference.model.eval()
        twin.model.eval()
    with lease(target), reference.on_device(), twin.on_device():
        for distribution in health.distributions:
            seeds = (derived_seed(seed, distribution, purpose) for purpose in ("inputs", "call"))
            if problem := _compare(reference, twin, Draw(distribution, *seeds), settings.tolerance):
                reason = f"the reference disagrees with itself on {distribution} inputs: {problem}"
                raise Verdict(Status.INVALID_TASK, reason)


def _compare(reference: Reference, twin: Reference, draw: Draw, tolerance: float) -> str | None:
    state = reference.state()
    outputs = reference.run(reference.inputs(draw), draw)
    answer: list[torch.Tensor] = twin.run(twin.inputs(draw), draw)
    if draw.distribution != OWN and not all(map(is_finite, outputs)):
        return None
    if [a.shape for a in answer] != [o.shape for o in outputs]:
        return "its output's shape changes"
    return Expectation(reference, draw, state, outputs, tolerance).problem_with(answer)
