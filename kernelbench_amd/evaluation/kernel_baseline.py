"""Checks and times a kernel that stands in PyTorch's place as the baseline."""

from collections.abc import Callable
from dataclasses import replace

from ..failures import Cause, Failure
from ..results import MeasuredBy, Result
from ..runtime.defences import Defence
from ..submissions.baselines import KernelBaseline
from . import phases
from .blame import status_of
from .context import Attempt, Context, Workload
from .diagnosis import diagnose
from .samples import Samples

RunPhases = Callable[..., Failure | None]
"""It runs a group of phases on a context."""
# A baseline has to be right on ordinary values. It may leave any of its work to PyTorch, and
# write to its inputs, which are copied in anew for each run.
_NOT_ASKED = frozenset(
    {
        *(Defence.LAUNCH_COUNT, Defence.MUTED_LAUNCHES, Defence.OPERATOR_POLICY),
        *(Defence.VALUE_TRACE, Defence.UNTRACED_OPERATORS, Defence.HIDDEN_INPUTS),
        *(Defence.EXTREME_INPUTS, Defence.MANY_TRIALS, Defence.REPEATED_INPUTS),
        Defence.INPUT_CHECK,
    }
)
_TIMING = (phases.check_who_did_the_work, phases.take_times, phases.check_that_kernels_matter)
_LOCKSTEP_SAMPLES = 3


def judge_baseline(context: Context, run: RunPhases) -> Failure | None:
    """After the submission has passed, so that a baseline's fault hides none of its own."""
    baseline, sweep = context.attempt.baseline, context.attempt.sweep
    if not isinstance(baseline, KernelBaseline):
        return None
    if samples := context.workloads[0].evidence.samples:
        own = _context_of(baseline, context, context.workloads[0])
        if failure := _failure_of(own, run, *_TIMING):
            return _blamed(baseline, failure)
        return _add_times(baseline, own.workload.evidence.samples, samples)
    if context.worker.target.is_gpu or (sweep and sweep.judged) or context.attempt.is_by_samples:
        return None
    # No figure depends on it here, but a run with no card can give early warning.
    failure = _failure_of(_context_of(baseline, context, context.workloads[-1]), run)
    if failure and failure.cause in Cause.NOT_RUN_HERE:
        return failure
    said = f"the baseline {baseline.submission.entry} gives right values. Only a card can time it"
    context.notes.append(("baseline", _blamed(baseline, failure).reason if failure else said))
    return None


def naming_baseline(row: Result, baseline: KernelBaseline | Failure | None) -> Result:
    if not isinstance(baseline, KernelBaseline):
        return row
    kernel = baseline.submission
    return replace(row, baseline=kernel.entry, baseline_digest=kernel.digest)


def _context_of(baseline: KernelBaseline, context: Context, like: Workload) -> Context:
    worker = context.worker.variant(context.worker.settings, _NOT_ASKED)
    attempt = Attempt(context.attempt.builds, may_use_quick_size=False, sweep=context.attempt.sweep)
    workload = Workload(like.size)
    workload.health = like.health
    return Context(context.task, baseline.submission, worker, attempt, [workload], started_count=1)


def _failure_of(own: Context, run: RunPhases, *more: Callable[[Context], None]) -> Failure | None:
    failure = run(own, phases.check_source, phases.build, phases.check_values, *more)
    return failure and diagnose(own, failure)


def _blamed(baseline: KernelBaseline, failure: Failure) -> Failure:
    if failure.cause in Cause.NOT_RUN_HERE:
        return failure
    problem = f"gets the status {status_of(failure)} ({failure.reason.removesuffix('.')})"
    fault = baseline.fault(problem, failure.log)
    is_the_targets = failure.cause in Cause.MISSING_FEATURE | Cause.OUT_OF_MEMORY
    return Failure(failure.cause, fault.reason, fault.log) if is_the_targets else fault


def _add_times(baseline: KernelBaseline, own: Samples | None, samples: Samples) -> Failure | None:
    """A time from outside is too long, which in a baseline would be to the submission's gain."""
    assert own is not None
    if own.measured_by is MeasuredBy.REPLAY:
        samples.baseline_ms, samples.baseline_wall_ms = (
            pairs.candidate_ms for pairs in (own.counted, own.warm_up)
        )
    elif own.is_plan_whole:
        samples.baseline_ms = [own.own_ms + own.other_ms] * _LOCKSTEP_SAMPLES
        samples.baseline_wall_ms = own.counted.candidate_ms
    else:
        problem = "calls a vendor's library directly, so it cannot be replayed and timed"
        return Failure(Cause.MISSING_FEATURE, baseline.fault(problem).reason)
    return None
