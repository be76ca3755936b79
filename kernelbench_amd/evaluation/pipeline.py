"""The only road to a verdict."""

import ctypes
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ..build.builder import Build
from ..build.request import BuildRequest
from ..build.supply import BuildWanted, Supply
from ..errors import HarnessError
from ..files.text import describe_exception
from ..results import Result, Status, Verdict
from ..runtime.card_lock import CardFailed, card_lock, is_suspect
from ..submissions.submission import Submission
from ..tasks.loading import is_out_of_memory
from ..tasks.task import Task
from .context import Attempt
from .worker import Worker

# A kernel that brings down two cards would bring down all of them.
_MOST_CARDS_LOST = 2
_A_CARD_CAN_CAUSE = (
    Status.RUNTIME_ERROR,
    Status.TIMEOUT,
    Status.INVALID_TASK,
    Status.HARNESS_ERROR,
)


class CardLost(Exception):
    """The attempt's card has been taken out. `result` is None if it was bad beforehand."""

    def __init__(self, problem: str, result: Result | None) -> None:
        super().__init__(problem, result)
        self.problem = problem
        self.result = result


def evaluate(task: Task, submission: Submission, worker: Worker) -> Result:
    """Never raises for a fault of the submission, the task or the machine: each is a status."""
    build = partial(worker.builder.outcome_of, submitted=submission.files)
    try:
        return until_decided(partial(attempt, task, submission, worker), build, Supply())
    except (HarnessError, OSError) as error:
        return Attempt(task, submission, worker).result(Status.HARNESS_ERROR, str(error))


def until_decided(
    try_once: Callable[[Supply], Result],
    build: Callable[[BuildRequest], Build | Verdict | None],
    supply: Supply,
) -> Result:
    """Each step may run on another machine. A `build` that gives None leaves it to the judge."""
    started, cards_lost = time.monotonic(), 0
    while True:
        try:
            result = try_once(supply)
        except BuildWanted as wanted:
            build_started = time.monotonic()
            outcome = build(wanted.request)
            supply.add(wanted.request, outcome, time.monotonic() - build_started)
            continue
        except CardLost as loss:
            cards_lost += loss.result is not None
            if loss.result is None or cards_lost < _MOST_CARDS_LOST:
                continue
            result = loss.result
        wall_s = round(time.monotonic() - started, 3)
        return replace(result, wall_s=wall_s, build_s=round(result.build_s + supply.ahead_s, 3))


def attempt(task: Task, submission: Submission, worker: Worker, supply: Supply) -> Result:
    """Raises `BuildWanted` or `CardLost` if there has to be another."""
    on_card, result = worker.on_card(supply), None
    try:
        result = _result_of(Attempt(task, submission, on_card))
        if result.status in _A_CARD_CAN_CAUSE and is_suspect(on_card.target):
            with card_lock(on_card.target):
                pass  # Taking the lease checks the card.
    except CardFailed as failure:
        worker.take_out_card(str(failure))
        raise CardLost(str(failure), result) from None
    finally:
        _return_freed_memory()
    return result


def _return_freed_memory() -> None:
    """Each row that stays alive keeps glibc from giving back the tensors freed around it."""
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def _result_of(attempt: Attempt) -> Result:
    try:
        with warnings.catch_warnings(action="ignore"):
            attempt.run()
    except Verdict as verdict:
        return attempt.result(verdict.status, verdict.reason, verdict.log, verdict.finding)
    except (BuildWanted, CardFailed):
        raise
    except (HarnessError, OSError) as error:
        return attempt.result(Status.HARNESS_ERROR, str(error))
    except Exception as error:
        if is_out_of_memory(error):
            reason = "judging it takes more memory than is free. Try --kb-size=small."
            return attempt.result(Status.UNSUPPORTED, reason)
        reason = f"the judge failed: {describe_exception(error)}"
        return attempt.result(Status.HARNESS_ERROR, reason, traceback.format_exc())
    return attempt.result(Status.PASSED)
