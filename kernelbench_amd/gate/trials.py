"""The one loop: draw, run both sides, compare. A timed call is a checked call like any other."""

import random
from dataclasses import dataclass, field
from itertools import count, cycle, islice
from typing import Any, Literal

from ..results import Status, Verdict
from ..settings import Settings
from ..timing.samples import Samples
from ..timing.stopwatch import Stopwatch
from ..worker.candidate import Answer, Candidate
from .comparison import is_finite, passes_kernelbench
from .distributions import OWN
from .expectation import Expectation
from .health import Health
from .reference import Draw, OutsideDomain, Reference, derived_seed, versions
from .shortcuts import check_policy, no_launch_verdict

_Mode = Literal["plain", "observed", "muted"]


@dataclass
class Record:
    """What the trials have shown so far, which outlives a failure."""

    trials: int = 0
    kernelbench_pass: bool | None = None
    samples: Samples = field(default_factory=Samples)
    kept_operators: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Trial:
    answer: Answer
    expectation: Expectation
    reference_ms: float | None
    may_change: list[int]
    """The inputs that the reference itself writes to."""


class Trials:
    def __init__(
        self,
        reference: Reference,
        candidate: Candidate,
        health: Health,
        settings: Settings,
        seed: int,
        record: Record,
    ) -> None:
        self._reference = reference
        self._candidate = candidate
        self._health = health
        self._settings = settings
        self._seed = seed
        self._record = record
        self._numbers = count()
        self._has_evidence = False
        self._stopwatch = Stopwatch() if reference.device == "cuda" else None

    def run(self) -> None:
        """Raises a `Verdict` at the first fault."""
        if not self._health.training:
            self._reference.model.eval()
        self._candidate.construct(
            self._reference.init_arguments, self._reference.weight_seed, self._health.training
        )
        for _ in range(self._settings.warmup_calls if self._stopwatch else 1):
            self._check(OWN, "plain")
        for distribution, mode, is_timed in self._schedule():
            if is_timed and self._record.samples.are_enough:
                continue
            trial = self._check(distribution, mode)
            if trial and is_timed:
                assert trial.reference_ms is not None and trial.answer.report.time_ms is not None
                self._record.samples.add(trial.reference_ms, trial.answer.report.time_ms)
            del trial  # Its tensors are as large as the next one's.
        if not self._has_evidence:
            raise Verdict(
                Status.INVALID_TASK,
                "with this seed's weights, the task's float32 and float64 results differ so much "
                "that zeros would have passed every trial too",
            )
        self._check_that_kernels_matter()

    def _schedule(self) -> list[tuple[str, _Mode, bool]]:
        """The first call, on the task's own inputs, has been made."""
        distributions = islice(cycle(self._health.distributions), 1, self._settings.trials)
        schedule: list[tuple[str, _Mode, bool]] = [(d, "plain", False) for d in distributions]
        # Observing slows a call down, so it is never a timed one.
        schedule[-1] = (schedule[-1][0], "observed", False)
        if self._stopwatch:
            schedule += [(OWN, "plain", True)] * self._settings.timed_calls
        random.Random(derived_seed(self._seed, "order")).shuffle(schedule)
        return schedule

    def _check(self, distribution: str, mode: _Mode) -> _Trial | None:
        record, trial = self._record, self._call(distribution, mode)
        if trial is None:
            return self._check(OWN, mode)
        answer, expectation = trial.answer, trial.expectation
        record.trials += 1
        if distribution == OWN and record.kernelbench_pass is not False:
            pairs = zip(answer.outputs, expectation.outputs, strict=True)
            record.kernelbench_pass = all(passes_kernelbench(*pair) for pair in pairs)
        refusal = self._candidate.refusal
        if not answer.report.launches and not refusal:
            raise no_launch_verdict(self._candidate)
        inputs = "the task's own inputs" if distribution == OWN else f"{distribution} inputs"
        where = f"trial {record.trials}, on {inputs}"
        if problem := expectation.problem_with(answer.outputs):
            if refusal:
                raise Verdict(Status.RUNTIME_ERROR, f"{where}: {refusal.describe()}")
            raise Verdict(Status.INCORRECT, f"{where}: {problem}")
        if not self._has_evidence:
            # The task's health was found with other weights.
            self._has_evidence = not (expectation.needed_allowance and expectation.accepts_zeros())
        if not answer.report.launches:
            raise no_launch_verdict(self._candidate)
        if changed := sorted(set(answer.changed_inputs) - set(trial.may_change)):
            raise Verdict(Status.INCORRECT, f"{where}: it wrote to input {changed[0]}")
        if mode == "observed":
            record.kept_operators = check_policy(
                self._settings.policy, self._health.operators, answer.report.operators
            )
        return trial

    def _call(self, distribution: str, mode: _Mode) -> _Trial | None:
        """None, with the candidate not called, if the reference fails on this draw."""
        reference, number = self._reference, next(self._numbers)
        seeds = (derived_seed(self._seed, purpose, number) for purpose in ("inputs", "call"))
        draw = Draw(distribution, *seeds)
        state = reference.state()
        try:
            with reference.domain_of(draw):
                inputs = reference.inputs(draw)
                before = versions(inputs)
                outputs, reference_ms = self._run_reference(inputs, draw)
            if distribution != OWN and not all(map(is_finite, outputs)):
                raise OutsideDomain
        except OutsideDomain:
            reference.restore(state)
            return None
        may_change = [i for i, version in enumerate(versions(inputs)) if version != before[i]]
        if may_change:
            inputs = reference.inputs(draw)
        if self._candidate.submission.is_bare_hip:
            inputs += reference.parameters()
        answer = self._candidate.call(inputs, outputs, draw.call_seed, mode)
        expectation = Expectation(reference, draw, state, outputs, self._settings.tolerance)
        return _Trial(answer, expectation, reference_ms, may_change)

    def _run_reference(self, inputs: list[Any], draw: Draw) -> tuple[list[Any], float | None]:
        reference = self._reference
        if self._stopwatch is None:
            return reference.run(inputs, draw), None
        with reference.running(draw):
            result, time_ms = self._stopwatch.time_ms(lambda: reference.forward(inputs))
            return reference.outputs_of(result), time_ms

    def _check_that_kernels_matter(self) -> None:
        """With its launches skipped, an honest submission has to go wrong on some input.

        This comes last, as it may leave the submission in any state, or crash it.
        """
        for distribution in reversed(self._health.distributions):
            try:
                trial = self._call(distribution, "muted")
            except Verdict:
                return
            if trial is None or not trial.expectation.accepts_plainly(trial.answer.outputs):
                return
        raise Verdict(
            Status.SHORTCUT,
            "its output is still right when its launches are skipped, so they do not produce it",
        )
