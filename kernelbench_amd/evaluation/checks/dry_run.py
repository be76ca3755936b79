"""What a submission that was judged at a reduced size would do at the full one.

Its host code runs on blank tensors, and of each launch only the first and last workgroups start.
"""

from dataclasses import dataclass

import torch

from ...build.build_set import BuildSet
from ...failures import Cause, Failure
from ...runtime.defences import Defence
from ...runtime.protocol import DryRunForward
from ...runtime.tensors.global_state import DTYPES
from ...runtime.tensors.nested import map_leaves
from ...submissions.submission import Submission
from ...tasks.loading import blaming_the_task, inheritance, load_task
from ...tasks.sizing.sizes import Size, full_size
from ...tasks.task import Task
from ..worker import Worker

_INT32_MAX = 2**31 - 1


@dataclass(frozen=True)
class DryRun:
    notes: tuple[tuple[str, str], ...] = ()
    """The problem that it met, or why it could not be carried through."""
    launches: int | None = None
    """None unless it ran to the end."""
    has_failed: bool = False


def dry_run(
    task: Task, submission: Submission, worker: Worker, builds: BuildSet, size: Size, training: bool
) -> DryRun:
    if not size.overrides or worker.target.is_gpu or Defence.SANITIZER not in worker.defences:
        return DryRun()
    try:
        request = _request(task, submission, training, DTYPES[worker.settings.precision])
    except Failure as failure:
        return _not_checked(f"the task needs real values to make its inputs ({failure.reason})")
    with worker.start_child(submission, size, builds) as child:
        try:
            child.load(*inheritance(task, {}))
            launches = child.dry_run(request)
        except Failure as failure:
            if not child.faults and failure.cause not in Cause.DOES_NOT_BUILD | Cause.ERROR:
                return _not_checked(failure.reason)
            problem = failure.reason
        else:
            if not child.faults and not child.device_state.refusal:
                return DryRun(launches=launches)
            problem = str(child.device_state.refusal)
    problem = next((fault.message for fault in child.faults), problem)
    trace = full_size(task).trace
    largest = max([trace.largest_elements, *(torch.Size(s).numel() for s in trace.input_shapes)])
    if largest > _INT32_MAX:
        problem += f". A tensor there has {largest:,} elements, too many for a 32-bit index."
    return DryRun((("full_size", f"at full size, {problem}"),), has_failed=True)


def _not_checked(why: str) -> DryRun:
    return DryRun((("not_checked", f"the dry run at full size did not finish: {why}"),))


def _request(
    task: Task, submission: Submission, training: bool, dtype: torch.dtype | None
) -> DryRunForward:
    def cast(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach().to("meta", dtype if tensor.is_floating_point() else None)

    with blaming_the_task(task), torch.device("meta"):
        module = load_task(task, {})
        arguments, inputs = list(module.get_init_inputs()), list(module.get_inputs())
        if submission.is_bare_hip:
            inputs += module.Model(*arguments).parameters()
    return DryRunForward(arguments, map_leaves(torch.Tensor, cast, inputs), training, dtype)
