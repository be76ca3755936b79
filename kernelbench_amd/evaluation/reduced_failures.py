"""A failure at a reduced size may be the size's fault, so a larger one has to confirm it."""

from dataclasses import replace

from ..failures import Cause, Failure
from ..tasks.sizing.shrink import AFFORDABLE, LIGHT
from ..tasks.sizing.sizes import Size, choose_size, inner_size
from .context import Attempt, Context, Doubt
from .real_size.real_size_check import blamed
from .real_size.sampled_check import Findings, Flaw
from .sampling_phases import can_sample, real_size_check
from .shapes.shape_run import Origin

_MAY_BE_THE_SIZES = Cause.WRONG_RUN | Cause.BUILD_FAILED | Cause.IMPORT_FAILED
# With fewer, samples would miss an error that only some values have, as an approximation does.
_MANY_VALUES = 1024
_TOO_HEAVY = Cause.OUT_OF_TIME | Cause.TOO_MUCH_WORK | Cause.OUT_OF_MEMORY | Cause.TASK_CANNOT_TELL


def confirm(context: Context, attempt: Attempt, failure: Failure) -> Attempt | Failure:
    """The failure to report, or an attempt at a size that is nearer to the real one."""
    if attempt.is_by_samples or not context.children or _is_promised(context, failure):
        return failure
    has_samples = can_sample(context)
    if attempt.doubt and failure.cause in _TOO_HEAVY:
        first = attempt.doubt.failure
        return replace(attempt, size=None, is_by_samples=True) if has_samples else first
    if not context.workload.size.overrides or not (doubt := _doubt_about(context, failure)):
        return failure
    if attempt.doubt:
        is_settled = not has_samples or (doubt.is_from_values and _has_the_same_fault(context))
        return failure if is_settled else replace(attempt, doubt=doubt, is_by_samples=True)
    if not has_samples:
        larger = _larger_size_that_fits(context)
        return _at(larger, attempt, doubt) if larger else failure
    with real_size_check(context) as check:
        found = check.first_look()
        is_about_work = failure.cause is Cause.WORK_DONE_ELSEWHERE
        if is_about_work and (found.flaws or not check.takes_another_path):
            return failure
    if found.flaws:
        return failure if doubt.is_from_values or _is_alike(failure, found) else blamed(found)
    # The whole gate sees more than samples do, but it is slow at a heavy size.
    larger = inner_size(context.task)
    budget = LIGHT if found.compared_count >= _MANY_VALUES else AFFORDABLE
    if larger != context.workload.size and budget.admits(larger.trace):
        return _at(larger, attempt, doubt)
    return replace(attempt, doubt=doubt, is_by_samples=True)


def _is_promised(context: Context, failure: Failure) -> bool:
    """Whether the size that failed is one that the submission has to handle anyway."""
    if not (sweep := context.attempt.sweep) or failure.cause not in _MAY_BE_THE_SIZES:
        return False
    run = sweep.pending[0]
    if run.size and run.origin in (Origin.SHRUNK, Origin.IN_TURN):
        return True  # Its constants have passed at another shape.
    # Whoever picks one shape may be writing a kernel that refuses the others.
    is_refused = sweep.is_partial and failure.cause is Cause.EXCEPTION
    return context.workload.size.overrides.keys() <= sweep.declared.ranged.keys() and not is_refused


def _doubt_about(context: Context, failure: Failure) -> Doubt | None:
    """A wrong size shows on the first trial, unless stray reads only sometimes matter."""
    strays = any(fault.kind == "out_of_bounds" for fault in context.children[-1].faults)
    is_from_values = failure.cause is Cause.WRONG_OUTPUT and not strays
    is_late = context.workload.evidence.trials > 1 or len(context.children) > context.started_count
    if failure.cause not in _MAY_BE_THE_SIZES or (is_from_values and is_late):
        return None
    return Doubt(failure, is_from_values)


def _has_the_same_fault(context: Context) -> bool:
    """Whether the sanitizer sees a race or an unwritten value both here and at the real size."""
    if not (kinds := {fault.kind for fault in context.children[-1].faults}):
        return False
    with real_size_check(context) as check:
        return not kinds.isdisjoint(check.first_look().fault_kinds)


def _is_alike(failure: Failure, found: Findings) -> bool:
    """Then the size has no part in it, and the reason need not mention one."""
    real = found.flaws.get(Flaw.HOST_CODE) or blamed(found)
    if failure.cause in Cause.DOES_NOT_BUILD | Cause.NO_LAUNCH:
        return failure.cause is real.cause
    return failure.reason.partition(": ")[2] == real.reason.partition(": ")[2] != ""


def _larger_size_that_fits(context: Context) -> Size | None:
    target = context.worker.target
    if target.is_gpu and not (size := choose_size(context.task, "auto", target)).overrides:
        return size
    size = inner_size(context.task)
    is_new = size != context.workload.size
    return size if is_new and (target.is_gpu or AFFORDABLE.admits(size.trace)) else None


def _at(size: Size, attempt: Attempt, doubt: Doubt) -> Attempt:
    return replace(attempt, size=size, doubt=doubt, may_use_quick_size=True)
