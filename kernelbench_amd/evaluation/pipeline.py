"""One evaluation. Every verdict in the project comes from here."""

import ctypes
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ..build.builder import Build
from ..build.request import BuildRequest
from ..errors import HarnessError, ignoring_warnings
from ..failures import Cause, Failure
from ..results import Result, has_lost_card
from ..runtime.card_process import CardProcessLost
from ..submissions.baselines import baseline_of
from ..submissions.submission import Submission
from ..tasks.loading import for_arch, for_passes, is_out_of_memory
from ..tasks.task import Task
from . import phases, sampling_phases
from .assembly_dump import dump_assembly
from .blame import failure_from
from .confined_attempt import confined_attempt
from .context import Attempt, Context
from .kernel_baseline import judge_baseline, naming_baseline
from .retries import retry_or_fail
from .rows import row_of
from .shapes.combined_row import combined_row
from .shapes.sweep import advanced, start_sweep
from .worker import Worker

_T = TypeVar("_T")


def evaluate(
    task: Task, submission: Submission, worker: Worker, first: Attempt | None = None
) -> Result:
    """Never raises for a fault of the submission, the task or the machine: each is a status."""
    build = partial(build_or_failure, submission, worker)
    return until_decided(partial(run_attempt, task, submission, worker), build, first or Attempt())


def build_or_failure(
    submission: Submission, worker: Worker, request: BuildRequest
) -> Build | Failure:
    return _caught(worker.builder.build, request, submission.files)


def run_attempt(
    task: Task, submission: Submission, worker: Worker, attempt: Attempt
) -> Result | Attempt:
    """The row, or the attempt to make next."""
    baseline = attempt.baseline or baseline_of(task, worker.settings)
    if isinstance(baseline, Failure):
        return row_of(Context(task, submission, worker, attempt), baseline)
    outcome = _run_on_card(task, submission, worker, replace(attempt, baseline=baseline))
    return naming_baseline(outcome, baseline) if isinstance(outcome, Result) else outcome


def _run_on_card(
    task: Task, submission: Submission, worker: Worker, attempt: Attempt
) -> Result | Attempt:
    try:
        run = _run_next_shape if task.is_trusted else _run_confined
        return worker.run_on_card(partial(run, task, submission, attempt), task.is_trusted)
    except (Failure, HarnessError) as error:
        # With the card lost, a verdict on the submission is void. A task's own assertion is not.
        found = error.outcome if isinstance(error, CardProcessLost) else None
        if isinstance(found, Result) and has_lost_card(found):
            return found
        return _conclude(Context(task, submission, worker, attempt), failure_from(error))


def _run_confined(
    task: Task, submission: Submission, attempt: Attempt, worker: Worker
) -> Result | Attempt:
    inside = partial(_run_next_shape, task, submission)
    outcome = _caught(confined_attempt, inside, task, submission, attempt, worker)
    if not isinstance(outcome, Failure):
        return outcome
    return row_of(Context(task, submission, worker, attempt), outcome)


def _run_next_shape(
    task: Task, submission: Submission, attempt: Attempt, worker: Worker
) -> Result | Attempt:
    """Most tasks have only one. With more, its row goes into the sweep, which may want another."""
    whole, settings = Context(task, submission, worker, attempt), worker.settings
    task = for_passes(for_arch(task, worker.target.arch, settings.arch), settings.backward)
    if isinstance(sweep := attempt.sweep or _caught(start_sweep, task, settings.shape), Failure):
        return row_of(whole, sweep)
    shaped = task.with_constants(sweep.pending[0].shape.constants) if sweep else task
    outcome = _run_phases(shaped, submission, replace(attempt, sweep=sweep), worker)
    if sweep is None or isinstance(outcome, Attempt):
        return outcome
    sweep = _caught(advanced, sweep, outcome, task, settings, worker.target)
    if isinstance(sweep, Failure):
        return row_of(whole, sweep)
    return attempt.for_next_shape(sweep) if sweep.pending else combined_row(sweep)


def _run_phases(
    task: Task, submission: Submission, attempt: Attempt, worker: Worker
) -> Result | Attempt:
    context = Context(task, submission, worker, attempt)
    failure = _run(context, phases.check_source, phases.take_card, phases.choose_workloads)
    while not failure and context.start_next_workload():
        failure = _run(context, phases.check_task) or _run_the_gate(context)
    context.has_passed_the_gate = not failure
    failure = (
        failure
        or _run(context, sampling_phases.check_real_size, sampling_phases.count_cost)
        or _caught(judge_baseline, context, _run)
        or _run(context, phases.report_performance)
    )
    return _conclude(context, failure)


def _conclude(context: Context, failure: Failure | None) -> Result | Attempt:
    if context.early_samples:
        context.early_samples.close()
    outcome = _caught(retry_or_fail, context, failure)
    if not isinstance(outcome, Attempt):
        outcome = _caught(dump_assembly, context) or outcome
    _return_freed_memory()
    return outcome if isinstance(outcome, Attempt) else row_of(context, outcome)


def until_decided(
    run: Callable[[Attempt], Result | Attempt],
    build: Callable[[BuildRequest], Build | Failure | None],
    attempt: Attempt,
) -> Result:
    """The only loop that starts again. Under Ray, `run` and `build` are on other machines."""
    started_s = time.monotonic()
    while isinstance(outcome := run(attempt), Attempt):
        attempt = outcome
        attempt.builds.make_postponed(build)
    return replace(outcome, wall_s=round(time.monotonic() - started_s, 3))


def _run_the_gate(context: Context) -> Failure | None:
    if context.attempt.is_by_samples:
        return _run(context, phases.build)
    if (run := context.attempt.shape_run) and run.turns:
        return _run(context, phases.build, phases.check_shapes_in_turn)
    if run and run.is_values_only:
        return _run(context, phases.build, phases.check_values)
    return _run(
        context,
        phases.build,
        phases.check_values,
        phases.check_who_did_the_work,
        phases.take_times,
        phases.check_that_kernels_matter,
        phases.check_barriers,
        phases.time_reference_alone,
    ) or _run(context, phases.check_other_parameters)


def _run(context: Context, *group: Callable[[Context], None]) -> Failure | None:
    """The first failure. The phases of a group share a process and a card lock, which end here."""
    failure = None
    for phase in group:
        if not failure and context.attempt.shows_phases and (doing := phases.doing(phase, context)):
            context.worker.progress(doing)
        failure = failure or _caught(phase, context)
    return _caught(context.resources.close) or failure


def _caught(function: Callable[..., _T], *arguments: object) -> _T | Failure:
    try:
        with ignoring_warnings():
            return function(*arguments)
    except Exception as error:
        if is_out_of_memory(error):
            reason = "judging it takes more memory than is free. Try --kb-size=small."
            return Failure(Cause.OUT_OF_MEMORY, reason)
        return failure_from(error)


def _return_freed_memory() -> None:
    """Each row that stays alive keeps glibc from giving back the tensors freed around it."""
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
