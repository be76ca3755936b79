"""What a submission that was judged at a reduced size would do at the full one."""

from dataclasses import dataclass

import torch

from ..results import Status, Verdict
from ..sizing.sizes import full_size
from ..task_code import inheritance, load_task
from ..tasks import Task
from ..tensors.nested import map_leaves
from ..worker.candidate import Candidate
from ..worker.protocol import Rehearse

_INT32_MAX = 2**31 - 1


@dataclass(frozen=True)
class Rehearsal:
    """Each is None where the rehearsal cannot tell."""

    problem: str | None = None
    launches: int | None = None


def rehearse(
    task: Task, candidate: Candidate, training: bool, dtype: torch.dtype | None
) -> Rehearsal:
    """`candidate` is a new process."""
    try:
        request = _request(task, candidate.submission.is_bare_hip, training, dtype)
    except Exception:
        return Rehearsal()  # The task's shapes depend on its values.
    launches = None
    try:
        candidate.load(*inheritance(task, {}))
        launches = candidate.rehearse(request)
        problem = candidate.refusal.describe() if candidate.refusal else None
    except Verdict as verdict:
        is_its_fault = verdict.status in (Status.COMPILE_ERROR, Status.RUNTIME_ERROR)
        problem = verdict.reason if is_its_fault else None
    problem = next((fault.message for fault in candidate.faults), problem)
    if problem is None:
        return Rehearsal(launches=launches)
    trace = full_size(task).trace
    largest = max([trace.largest_elements, *(torch.Size(s).numel() for s in trace.input_shapes)])
    cause = f". A tensor there has {largest:,} elements, too many for a 32-bit index."
    return Rehearsal(f"at full size, {problem}{cause if largest > _INT32_MAX else ''}")


def _request(task: Task, is_bare_hip: bool, training: bool, dtype: torch.dtype | None) -> Rehearse:
    def cast(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach().to("meta", dtype if tensor.is_floating_point() else None)

    with torch.device("meta"):
        module = load_task(task, {})
        arguments, inputs = list(module.get_init_inputs()), list(module.get_inputs())
        if is_bare_hip:
            inputs += module.Model(*arguments).parameters()
    return Rehearse(arguments, map_leaves(torch.Tensor, cast, inputs), training, dtype)
