"""Tests whether the numbers that a source shares with the task's full size caused its failure.

It may hold one for another reason, as in a cap on its grid.
"""

from dataclasses import replace

from ..failures import Cause, Failure
from . import phases
from .checks.dry_run import dry_run
from .checks.size_blame import reduced_values, with_numbers
from .context import Context, Workload


def fails_whatever_the_numbers(context: Context, failure: Failure, numbers: list[int]) -> bool:
    task, submission, workload = context.task, context.submission, context.workload
    if failure.cause is not Cause.WRONG_OUTPUT and not context.children[-1].faults:
        # Only its own words would tell one error from another, so the full size decides.
        subject = (task, submission, context.worker, context.attempt.builds)
        at_full_size = dry_run(*subject, workload.size, workload.health.training)
        if failure.cause in Cause.ERROR:
            return at_full_size.has_failed
        if failure.cause is Cause.NO_LAUNCH or at_full_size.launches == 0:
            return at_full_size.launches == 0
    reduced = {number: reduced_values(task, workload.size, number) for number in numbers}
    # With a guessed value, a sound kernel could fault as before. It could not give the same values.
    if failure.cause is not Cause.WRONG_OUTPUT and set(map(len, reduced.values())) != {1}:
        return False
    new = {number: max(values, default=number // 2) for number, values in reduced.items()}
    files = {path: with_numbers(text, new) for path, text in submission.files.items()}
    copy = Context(task, replace(submission, files=files), context.worker, context.attempt)
    copy.workloads.append(Workload(workload.size))
    copy.start_next_workload()
    try:
        with copy.resources:
            phases.check_task(copy)
            phases.build(copy)
            phases.check_values(copy)
            phases.check_who_did_the_work(copy)
            phases.check_that_kernels_matter(copy)
        phases.check_other_parameters(copy)
    except Failure as again:
        # After a postponed build, the whole attempt is made again.
        if again.cause in Cause.MACHINE_FAULT | Cause.CARD_FAILED:
            raise
        return with_numbers(again.reason, new) == with_numbers(failure.reason, new)
    return False
