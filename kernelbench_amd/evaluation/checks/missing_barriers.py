"""Shows, on a card, the races between waves that its usual timing hides."""

from functools import partial
from itertools import product

from ...failures import Cause, Failure
from ...runtime.child_process import ChildProcess
from ...runtime.protocol import WaveOrder
from .distributions import OWN, inputs_from
from .reference import Draw
from .replays import WENT_WRONG, Replays
from .schedule import Step, most_telling
from .trials import RecordedPlan, Trials

_ORDERS = {
    WaveOrder.FIRST_TO_LAST: "first to the last",
    WaveOrder.LAST_TO_FIRST: "last to the first",
}


def check_staggered_waves(trials: Trials, replays: Replays, child: ChildProcess) -> str | None:
    """Says why that could not be done, if so. The replay's loaded plan is gone afterwards."""
    if not all(child.staggered_code.values()):
        return "its source does not compile with the judge's own barriers"
    obstacle = None
    for plan in trials.plans():
        draws = [plan.draw]
        if plan is replays.plan:
            names = dict.fromkeys([OWN, *most_telling(trials.distributions)])
            draws = [trials.runner.draw_for(Step(name)) for name in names]
        obstacle = _StaggeredPlan(replays, plan).check(draws) or obstacle
    return obstacle


def _why_no_order_is_right(problems: list[Failure]) -> str:
    """One and the same fault may be the second build's. Different ones come from the timing."""
    reasons = {problem.reason for problem in problems}
    if len(reasons) > 1 and all(problem.cause is Cause.WRONG_OUTPUT for problem in problems):
        raise Failure(
            Cause.MISSING_FEATURE,
            "its output changes with the timing of its threads, and this card cannot tell whether "
            "they are of one wave. It may lack a __syncthreads(). The cpu target can judge it.",
        )
    return f"its staggered build goes wrong in every order: {problems[0].reason}"


class _StaggeredPlan:
    def __init__(self, replays: Replays, plan: RecordedPlan) -> None:
        self._replays = replays
        self._plan = plan
        self._is_loaded = False

    def check(self, draws: list[Draw]) -> str | None:
        for draw, order in product(draws, _ORDERS):
            if not (problem := self._problem(draw, order)):
                continue
            if problem.cause is Cause.OUT_OF_TIME:
                return "the replay with its waves staggered took too long"
            # The same build in the other orders, so that nothing but the order can be at fault.
            controls = [self._problem(draw, other) for other in WaveOrder if other is not order]
            if all(controls):
                return _why_no_order_is_right([problem, *filter(None, controls)])
            if not self._problem(draw, order):
                continue  # A fault of the moment, and not of the order.
            raise Failure(
                Cause.WRONG_OUTPUT,
                f"it has a race between waves, which most likely lack a __syncthreads(). It is "
                f"right in its trials, and wrong when its waves run from the {_ORDERS[order]} "
                f"between barriers. On {inputs_from(draw.distribution)}: {problem.reason}. "
                "`check --target=cpu` can usually name the line.",
            )
        return None

    def _problem(self, draw: Draw, order: WaveOrder) -> Failure | None:
        replayer = self._replays.replayer
        try:
            if not (self._is_loaded and replayer.is_running):
                replayer.load(self._plan.place, may_compute_on_host=True, is_staggered=True)
                self._is_loaded = True
            run = partial(replayer.run_staggered, order=order)
            trial = self._replays.run_rewound(self._plan, draw, run)
        except Failure as failure:
            if failure.cause not in WENT_WRONG:
                raise
            return failure.detached()
        problem = trial and trial.problem()
        return Failure(Cause.WRONG_OUTPUT, problem) if problem else None
