"""What a submission that was judged at a reduced size would do at the full one."""

from dataclasses import dataclass

import torch

from ...results import Status, Verdict
from ...runtime.child_process import ChildProcess
from ...runtime.protocol import DryRunForward
from ...runtime.tensors.nested import map_leaves
from ...tasks.loading import inheritance, load_task
from ...tasks.sizing.sizes import full_size
from ...tasks.task import Task

_INT32_MAX = 2**31 - 1


@dataclass(frozen=True)
class DryRun:
    """Each is None where the dry run cannot tell."""

    problem: str | None = None
    launches: int | None = None


def dry_run(
    task: Task, candidate: ChildProcess, training: bool, dtype: torch.dtype | None
) -> DryRun:
    """`candidate` is a new process."""
    try:
        request = _request(task, candidate.submission.is_bare_hip, training, dtype)
    except Exception:
        return DryRun()  # The task's shapes depend on its values.
    launches = None
    try:
        candidate.load(*inheritance(task, {}))
        launches = candidate.dry_run(request)
        problem = candidate.refusal.describe() if candidate.refusal else None
    except Verdict as verdict:
        is_its_fault = verdict.status in (Status.COMPILE_ERROR, Status.RUNTIME_ERROR)
        problem = verdict.reason if is_its_fault else None
    problem = next((fault.message for fault in candidate.faults), problem)
    if problem is None:
        return DryRun(launches=launches)
    trace = full_size(task).trace
    largest = max([trace.largest_elements, *(torch.Size(s).numel() for s in trace.input_shapes)])
    cause = f". A tensor there has {largest:,} elements, too many for a 32-bit index."
    return DryRun(f"at full size, {problem}{cause if largest > _INT32_MAX else ''}")


def _request(
    task: Task, is_bare_hip: bool, training: bool, dtype: torch.dtype | None
) -> DryRunForward:
    def cast(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach().to("meta", dtype if tensor.is_floating_point() else None)

    with torch.device("meta"):
        module = load_task(task, {})
        arguments, inputs = list(module.get_init_inputs()), list(module.get_inputs())
        if is_bare_hip:
            inputs += module.Model(*arguments).parameters()
    return DryRunForward(arguments, map_leaves(torch.Tensor, cast, inputs), training, dtype)
