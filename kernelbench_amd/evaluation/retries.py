"""Every reason to go through the phases again."""

from dataclasses import replace

from ..failures import Cause, Failure
from ..runtime.card_lock import check_card_if_suspect
from .checks.schedule import BRIEF_TRIALS
from .checks.size_blame import SizeHints
from .context import Attempt, Context
from .diagnosis import diagnose
from .size_experiment import fails_whatever_the_numbers

# A kernel that brings down two cards would bring down all of them.
_MOST_CARDS_LOST = 2
_A_CARD_CAN_CAUSE = Cause.ERROR | Cause.OUT_OF_TIME | Cause.BROKEN_TASK | Cause.MACHINE_FAULT


def retry_or_fail(context: Context, failure: Failure | None) -> Attempt | Failure | None:
    """The next attempt, or else the final failure, if there is one."""
    attempt = replace(context.attempt, card_problem="")
    outcome = failure and _after(failure, context, attempt)
    # A check that expects failures may have taken the postponement for one.
    return attempt if attempt.builds.postponed and not isinstance(outcome, Attempt) else outcome


def _after(failure: Failure, context: Context, attempt: Attempt) -> Attempt | Failure:
    if failure.cause is Cause.CARD_FAILED:
        context.worker.take_out_card(failure.reason)
        return replace(attempt, card_problem=failure.reason)
    if failure.cause in _A_CARD_CAN_CAUSE and (
        problem := check_card_if_suspect(context.worker.target)
    ):
        context.worker.take_out_card(problem)
        attempt = replace(attempt, cards_lost=attempt.cards_lost + 1, card_problem=problem)
        return attempt if attempt.cards_lost < _MOST_CARDS_LOST else failure
    failure = diagnose(context, failure)
    if _needs_every_trial_at_the_larger_size(context, failure):
        return replace(attempt, may_use_quick_size=False)
    if failure.cause in Cause.WRONG_RUN and attempt.size is None:
        return _at_a_size_that_it_assumes(context, attempt, failure)
    return failure


def _needs_every_trial_at_the_larger_size(context: Context, failure: Failure) -> bool:
    if not context.started_count or failure.cause in Cause.NOT_RUN_HERE:
        return False
    workload = context.workload
    # A kernel may be needed only on inputs that so few trials did not have.
    is_unsure = failure.cause in Cause.NOT_ITS_OWN_WORK and workload.evidence.trials >= BRIEF_TRIALS
    # The quick size never decides against a submission.
    return workload.is_quick or (workload.is_brief and is_unsure)


def _at_a_size_that_it_assumes(
    context: Context, attempt: Attempt, failure: Failure
) -> Attempt | Failure:
    task, submission, workload = context.task, context.submission, context.workload
    hints = SizeHints(task, submission, context.children[-1].built_sources, failure.cause)
    suspects = certain = hints.hard_coded(workload.size)
    # A workgroup's size may be the length of an axis, and then the first trial goes wrong.
    if not certain and workload.evidence.trials <= 1:
        suspects = hints.hard_coded(workload.size, in_launches_too=True)
    numbers = ", ".join(map(str, suspects))
    if suspects and (found := hints.size_that_keeps(suspects)):
        message = f"it failed at the usual reduced size, and was judged at one that keeps {numbers}"
        notes = (("hard_coded_size", message),)
        size, kept = found
        return Attempt(attempt.builds, size, kept, cards_lost=attempt.cards_lost, notes=notes)
    if not certain or fails_whatever_the_numbers(context, failure, certain):
        return failure
    return Failure(
        Cause.HARD_CODED_SIZE,
        f"it fails at reduced size, and its source hard-codes {numbers}, which was reduced. "
        "A GPU can judge it, with --kb-size=full.",
        f"At reduced size, {failure.reason}",
    )
