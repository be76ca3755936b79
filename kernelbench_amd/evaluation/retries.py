"""Every reason to go through the phases again."""

from dataclasses import replace

from ..failures import Cause, Failure
from ..runtime.card_lock import check_card_if_suspect
from .checks.schedule import BRIEF_TRIALS
from .context import Attempt, Context
from .diagnosis import diagnose
from .full_card import blame_a_full_card
from .reduced_failures import confirm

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
    failure = blame_a_full_card(context, diagnose(context, failure))
    if context.has_passed_the_gate:
        return failure  # What samples at the real size have found needs no confirming.
    if _needs_every_trial_at_the_larger_size(context, failure):
        return replace(attempt, may_use_quick_size=False)
    return confirm(context, attempt, failure)


def _needs_every_trial_at_the_larger_size(context: Context, failure: Failure) -> bool:
    if not context.started_count or failure.cause in Cause.NOT_RUN_HERE:
        return False
    workload = context.workload
    # A kernel may be needed only on inputs that so few trials did not have.
    is_unsure = failure.cause in Cause.NOT_ITS_OWN_WORK and workload.evidence.trials >= BRIEF_TRIALS
    # The quick size never decides against a submission.
    return workload.is_quick or (workload.is_brief and is_unsure)
