"""Times the submission and the reference in turn. Every timed call is a checked trial too."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ...failures import Cause, Failure
from ...results import MeasuredBy
from ...runtime.child_process import ChildProcess
from ...runtime.stopwatch import Clock
from ...settings import Settings
from ..checks.distributions import OWN
from ..checks.replays import WENT_WRONG, Replays
from ..checks.schedule import Step
from ..checks.trial import Trial, TrialRunner
from ..checks.trials import Evidence
from ..samples import Pairs, Samples
from .environment import require_asynchronous_launches
from .timed_reference import TimedReference

_TimedTrial = Callable[[Clock], tuple[Trial[Any], float]]


class TimedCalls:
    def __init__(
        self, runner: TrialRunner, operator_count: int, settings: Settings, evidence: Evidence
    ) -> None:
        self._runner = runner
        self._settings = settings
        self._evidence = evidence
        self._reference = TimedReference(runner, operator_count, settings.baseline == "compile")

    def take(self, replays: Replays, child: ChildProcess) -> None:
        require_asynchronous_launches()
        if replays.plan:
            by_replay = partial(self._replayed, replays)
            try:
                self._warm_up(MeasuredBy.REPLAY, by_replay)
            except Failure as failure:
                if failure.cause not in WENT_WRONG:
                    raise
                replays.drop_plan(f"its plan fails when it is run again ({failure.reason})")
            else:
                # Nothing of it is left to disturb the card or the host.
                replays.end_child()
                return self._sample(by_replay)
        from_outside = partial(self._from_outside, child)
        self._warm_up(MeasuredBy.OUTSIDE, from_outside)
        return self._sample(from_outside)

    def time_reference_alone(self, samples: Samples) -> None:
        for pairs, run in (
            (samples.warm_up, self._reference.warm_up),
            (samples.counted, self._reference.run),
        ):
            for index in range(len(pairs)):
                draw = self._runner.draw_for(Step(OWN))
                run(self._runner.reference.inputs(draw), draw)
                pairs.reference_ms[index] = self._reference.latest_ms

    def _warm_up(self, measured_by: MeasuredBy, timed_trial: _TimedTrial) -> None:
        samples = self._evidence.samples = Samples(measured_by)
        for _ in range(self._settings.warmup_calls):
            self._add(samples.warm_up, *timed_trial("wall"))

    def _sample(self, timed_trial: _TimedTrial) -> None:
        samples, settings = self._evidence.samples, self._settings
        assert samples is not None
        while not samples.are_enough(settings.timed_calls, settings.timing_precision):
            self._add(samples.counted, *timed_trial("device"))

    def _add(self, pairs: Pairs, trial: Trial[Any], time_ms: float) -> None:
        self._evidence.trials += 1
        if problem := trial.problem():
            where = f"trial {self._evidence.trials}, a timed one on the task's own inputs"
            raise Failure(Cause.WRONG_OUTPUT, f"{where}: {problem}")
        pairs.add(self._reference.latest_ms, time_ms)

    def _replayed(self, replays: Replays, clock: Clock) -> tuple[Trial[Any], float]:
        assert replays.plan is not None
        draw, run = self._runner.draw_for(Step(OWN)), partial(replays.replayer.run, clock=clock)
        trial = replays.run_rewound(replays.plan, draw, run, self._expected_from(clock))
        assert trial is not None
        return trial, trial.answer.report.time_ms

    def _from_outside(self, child: ChildProcess, clock: Clock) -> tuple[Trial[Any], float]:
        draw = self._runner.draw_for(Step(OWN))
        trial = self._runner.run(draw, child.call_timed, self._expected_from(clock))
        assert trial is not None
        return trial, trial.answer.report

    def _expected_from(self, clock: Clock) -> Any:
        return self._reference.warm_up if clock == "wall" else self._reference.run
