"""One attempt with an untrusted task. The phases run as ever, but in the task process.

The task says what is right, so it could pass any submission with no need to cheat. It can change
nothing else: the row's account of where and what was judged is the worker's.
"""

import base64
import pickle
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from ..build.request import BuildRequest
from ..failures import Cause, Failure
from ..files.text import printable
from ..results import Result
from ..runtime.tensors.nested import map_leaves
from ..submissions.submission import Submission
from ..tasks.shapes import may_declare_shapes
from ..tasks.task import Task
from .confined.services import INNER_DUMP_FOLDER, ConfinedOutcome, run_confined
from .context import Attempt
from .performance.environment import environment_of
from .shapes.sweep import most_runs
from .unjudged import unjudged
from .worker import Worker

_Phases = Callable[[Attempt, Worker], Result | Attempt]
# Four builds may be postponed, two cards lost, and a failure confirmed at three more sizes.
_MOST_ATTEMPTS = 16
_FOR_A_SHAPE = 2
_THE_WORKERS = (
    *("task", "submission", "target", "device", "arch", "seed", "policy", "precision", "tf32"),
    *("baseline", "baseline_digest", "backward", "task_digest", "settings_digest", "version"),
)


@dataclass(frozen=True)
class _Retry:
    continuation: str
    postponed: dict[str, Any] | None
    build_s: float


def confined_attempt(
    run_phases: _Phases, task: Task, submission: Submission, attempt: Attempt, worker: Worker
) -> Result | Attempt | Failure:
    for_shapes = _FOR_A_SHAPE * most_runs(worker.settings) * may_declare_shapes(task.source)
    if attempt.confined_count >= _MOST_ATTEMPTS + for_shapes:
        return Failure(Cause.BROKEN_TASK, "the task's code keeps asking to be judged again")
    job = partial(_inside, run_phases, attempt)
    outcome: ConfinedOutcome[Result | _Retry] = run_confined(
        task, job, Result | _Retry, attempt.dump_folder, worker
    )
    if isinstance(found := outcome.value, Failure):
        return found
    if isinstance(found, Result):
        return _vouched(found, task, submission, worker, outcome.confinement_gaps)
    try:
        postponed = BuildRequest.parse({"request": found.postponed}) if found.postponed else None
    except Failure as failure:
        return Failure(Cause.BROKEN_TASK, failure.reason)
    return replace(
        attempt,
        builds=replace(attempt.builds, postponed=postponed, build_s=found.build_s),
        card_problem=outcome.card_problem,
        continuation=found.continuation,
        confined_count=attempt.confined_count + 1,
    )


def _inside(run_phases: _Phases, outer: Attempt, worker: Worker) -> Result | _Retry:
    attempt = pickle.loads(base64.b64decode(outer.continuation)) if outer.continuation else outer
    dump_folder = outer.dump_folder and INNER_DUMP_FOLDER.absolute()
    outcome = run_phases(replace(attempt, builds=outer.builds, dump_folder=dump_folder), worker)
    if isinstance(outcome, Result):
        return outcome
    builds = outcome.builds
    continuation = pickle.dumps(replace(outcome, builds=Attempt().builds))
    postponed = asdict(builds.postponed) if builds.postponed else None
    return _Retry(base64.b64encode(continuation).decode(), postponed, builds.build_s)


def _vouched(
    claimed: Result, task: Task, submission: Submission, worker: Worker, gaps: tuple[str, ...]
) -> Result:
    card = worker.card()
    known = unjudged(task, submission.entry, claimed.status, "-", worker.settings, card.where)
    fields = map_leaves(str, printable, asdict(claimed)) | {
        **{name: getattr(known, name) for name in _THE_WORKERS},
        "status": claimed.status,
        "submission_digest": submission.digest,
        "confinement_gaps": list(gaps),
        "environment": environment_of(card) if claimed.environment and card.is_gpu else None,
    }
    if not card.is_gpu:
        fields |= {"speedup": None, "timing": None}
    return Result(**fields)
