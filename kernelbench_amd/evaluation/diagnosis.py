"""Looks behind a failure that seems to be the submission's, for a cause that was observed.

The words of the failure's reason and log are the submission's own, so nothing here reads them.
"""

from ..failures import Cause, Failure
from ..files.disk_space import disk_problem
from ..runtime.child_process import ChildProcess
from ..runtime.protocol import Route
from ..targets.base import Target
from ..targets.triton_version import TRITON_SERIES, can_judge_triton
from .context import Context

_SEEMS_THE_SUBMISSIONS = Cause.WRONG_RUN | Cause.DOES_NOT_BUILD | Cause.OUT_OF_TIME


def diagnose(context: Context, failure: Failure) -> Failure:
    """The submission's processes have ended, so their files no longer take up the disk."""
    if failure.cause not in _SEEMS_THE_SUBMISSIONS or not context.children:
        return failure
    child, target = context.children[-1], context.worker.target
    # It may have caught the build's exception, and gone on to fail in some other way.
    failure = child.failed_build or failure
    if failure.cause in Cause.DOES_NOT_BUILD | Cause.ERROR and (problem := disk_problem()):
        return Failure(Cause.MACHINE_FAULT, problem)
    if child.failed_build:
        return failure
    if route := _route_out_of_sight(child, failure.cause, target):
        return Failure(Cause.MISSING_FEATURE, route)
    if limit := target.limit_behind(failure.cause, child.device_state, child.wave_use):
        return Failure(limit.cause, limit.reason, f"Here, {failure.reason}")
    return failure


def _route_out_of_sight(child: ChildProcess, cause: Cause, target: Target) -> str | None:
    """Why the judge cannot follow the way in which the submission makes its kernels."""
    routes = child.routes
    if Route.TRITON in routes and can_judge_triton(target.is_gpu):
        if cause is Cause.NO_LAUNCH and Route.INDUCTOR in routes:
            return "Inductor launches Triton's kernels out of sight. Launch them as kernel[grid]()."
    elif Route.TRITON in routes and not child.libraries_built:
        wanted = "the Triton of your torch" if target.is_gpu else f"'triton=={TRITON_SERIES}.*'"
        return f"it uses Triton. To judge it, pip install {wanted}."
    own = sorted(routes - {Route.TRITON, Route.INDUCTOR})
    if own and not child.libraries_built:
        return f"it uses {own[0]}, and only HIP that is built by load_inline or load can be judged"
    return None
