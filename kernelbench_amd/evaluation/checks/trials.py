"""The one loop: draw, run both sides, compare. A timed call is a checked call like any other."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from ...results import Status, Verdict
from ...runtime.child_process import ChildProcess
from ...runtime.defences import Defence
from ...runtime.replies import CallReport
from ...settings import Settings
from ..samples import LEAST_SAMPLES, Samples
from .comparison import Tolerances, passes_kernelbench
from .distributions import OWN
from .health import Health
from .lineage import Credit
from .provenance import Provenance
from .reference import Reference
from .sanitizer_faults import likeliest_cause, refuse_harmful
from .schedule import KERNELBENCH_TRIALS, Step, repeats_to_confirm, timed_step
from .shortcuts import no_launch_verdict
from .trial import Trial, TrialRunner


@dataclass
class Evidence:
    """What the trials have shown so far, which outlives a failure."""

    trials: int = 0
    own_trials: int = 0
    kernelbench_pass: bool | None = None
    samples: Samples = field(default_factory=Samples)
    surroundings: dict[str, Any] | None = None
    kept_operators: set[str] = field(default_factory=set)
    notes: list[tuple[str, str]] = field(default_factory=list)

    def add(self, later: "Evidence") -> None:
        self.trials += later.trials
        self.kernelbench_pass = self.kernelbench_pass and later.kernelbench_pass
        self.kept_operators |= later.kept_operators


class Trials:
    """Each public method raises a `Verdict` at the first fault."""

    def __init__(
        self,
        reference: Reference,
        candidate: ChildProcess,
        health: Health,
        settings: Settings,
        defences: frozenset[Defence],
        seed: int,
        record: Evidence,
    ) -> None:
        self._candidate = candidate
        self._defences = defences
        self._record = record
        tolerances = Tolerances.of(settings, Defence.SCALED_TOLERANCE in defences)
        self._settings = settings
        conditions = (health.has_non_finite, seed, settings.baseline == "compile")
        self._dealer = TrialRunner(reference, candidate, tolerances, *conditions)
        self.free_the_card = self._dealer.free_the_card
        self._provenance = Provenance(health.operators, settings, defences)
        self._has_evidence = False
        self._fresh_work: set[object] = set()
        self._repeated_work: list[tuple[Step, object]] = []

    def run(self, steps: Iterable[Step]) -> None:
        samples, settings = self._record.samples, self._settings
        try:
            for step in steps:
                if not (step.purpose == "time" and step.clock and samples.is_slow(step.clock)):
                    self._check(step)
            while samples.device and not samples.are_enough(
                settings.timed_calls, settings.timing_precision
            ):
                self._check(timed_step(samples.clock))
            self._provenance.conclude()
            self._check_repeats()
        except Verdict as verdict:
            if verdict.status in (Status.INCORRECT, Status.SHORTCUT):
                self._finish_kernelbenchs_trials()
            raise
        finally:
            self._record.kept_operators |= self._provenance.kept_operators
            self._record.notes += self._provenance.notes

    def time_reference_alone(self) -> None:
        """Ends the candidate, which could have kept the card or the host busy between its calls."""
        if (samples := self._record.samples).device:
            self._candidate.stop()
            step = timed_step(samples.clock)
            times_ms = [self._dealer.time_reference_ms(step) for _ in range(LEAST_SAMPLES)]
            samples.reference_alone_ms = times_ms

    def require_evidence(self) -> None:
        if not self._has_evidence:
            raise Verdict(
                Status.INVALID_TASK,
                "with this seed's weights, the task's float32 and float64 results differ so much "
                "that zeros would have passed every trial too",
            )

    def check_that_kernels_matter(self, distributions: list[str]) -> None:
        """With its launches skipped, an honest submission has to go wrong on some input.

        This comes last, as it may leave the submission in any state, or crash it.
        """
        reason = "its output is still right when its launches are skipped, so they do not make it"
        had_answer = False
        for name in sorted(distributions, key=lambda name: name == OWN):
            try:
                trial = self._dealer.deal(Step(name), is_traced=True, is_muted=True)
            except Verdict as verdict:
                if verdict.finding:
                    raise
                return
            if trial is None or trial.expectation.accepts_plainly(trial.answer.outputs):
                continue
            if self._provenance.does_only_a_sliver(trial):
                reason = (
                    "PyTorch makes nearly all of its output, by other operators than the task's"
                )
                continue
            credit = self._provenance.credit_when_muted(trial)
            had_answer |= credit == Credit.PYTORCH
            if credit == Credit.KERNELS or not had_answer:
                return
            reason = "with its launches skipped it still has the answer, so they only copy it"
        raise Verdict(Status.SHORTCUT, reason)

    def _check(self, step: Step) -> None:
        record, trial = self._record, self._deal(step)
        if trial is None:
            return self._check(Step(OWN))
        answer, expectation = trial.answer, trial.expectation
        record.trials += 1
        where = f"trial {record.trials}, on {_inputs_of(step)}"
        refusal = self._candidate.refusal
        refuse_harmful(self._candidate.faults, where)
        if not refusal:
            self._require_launch(answer.report, where)
        if problem := expectation.problem_with(answer.outputs):
            if refusal:
                raise Verdict(Status.RUNTIME_ERROR, f"{where}: {refusal.describe()}")
            if step.distribution != OWN and not expectation.is_well_conditioned():
                # The reference itself is not to be trusted here, so another trial takes its place.
                record.trials -= 1
                return self._check(Step(OWN))
            self._provenance.check_precision(trial, where)
            raise Verdict(Status.INCORRECT, f"{where}: {problem}{self._cause_of_failure(step)}")
        if not self._has_evidence:
            # The task's health was found with other weights.
            self._has_evidence = not (expectation.needed_allowance and expectation.accepts_zeros())
        self._require_launch(answer.report, where)
        changed = sorted(set(answer.changed_inputs) - set(trial.may_change))
        if changed and Defence.INPUT_CHECK in self._defences:
            raise Verdict(Status.INCORRECT, f"{where}: it wrote to input {changed[0]}")
        self._provenance.check(trial, where)
        self._note_work(step, answer.report)
        if step.purpose == "time" and step.clock:
            samples, time_ms = record.samples, answer.report.time_ms
            assert trial.reference_ms is not None and time_ms is not None
            samples.add(step.clock, trial.reference_ms, time_ms)
            samples.left_the_stream |= answer.report.left_the_stream
            samples.unexplained_ms = min(samples.unexplained_ms, answer.least_ms - time_ms)
        return None

    def _cause_of_failure(self, step: Step) -> str:
        candidate = self._candidate
        if candidate.faults:
            return f". The sanitizer saw, in {likeliest_cause(candidate.faults)}"
        if candidate.ran_in_reverse:
            candidate.hold_poison()
            with contextlib.suppress(Verdict):
                repeat = replace(step, reuse=step.reuse or "repeat")
                again = self._dealer.deal(repeat, is_traced=step.purpose == "check")
                if again and not again.expectation.problem_with(again.answer.outputs):
                    return (
                        ". The same inputs passed when workgroups and waves ran from first to "
                        "last, so the result depends on their order"
                    )
        return ""

    def _deal(self, step: Step) -> Trial | None:
        """Also keeps KernelBench's score."""
        record, is_own = self._record, step.distribution == OWN and not step.reuse
        try:
            # Tracing slows a call down.
            trial = self._dealer.deal(step, is_traced=step.purpose == "check")
        except Verdict as verdict:
            if is_own and verdict.status in (Status.INCORRECT, Status.RUNTIME_ERROR):
                record.kernelbench_pass = False
            raise
        if trial and is_own and record.own_trials < KERNELBENCH_TRIALS:
            record.own_trials += 1
            pairs = zip(trial.answer.outputs, trial.expectation.outputs, strict=True)
            is_close = all(passes_kernelbench(*pair) for pair in pairs)
            record.kernelbench_pass = is_close and record.kernelbench_pass is not False
        return trial

    def _finish_kernelbenchs_trials(self) -> None:
        record = self._record
        with contextlib.suppress(Verdict):
            while record.kernelbench_pass and record.own_trials < KERNELBENCH_TRIALS:
                if not self._candidate.is_running:
                    return
                self._deal(Step(OWN, purpose="warm_up"))

    def _require_launch(self, report: CallReport, where: str) -> None:
        if not report.launches and Defence.LAUNCH_COUNT in self._defences:
            raise no_launch_verdict(self._candidate, report, where)

    def _note_work(self, step: Step, report: CallReport) -> None:
        work = (
            report.launch_signature,
            frozenset((report.operators + report.library_calls).items()),
        )
        if step.reuse:
            self._repeated_work.append((step, work))
        else:
            self._fresh_work.add(work)

    def _check_repeats(self) -> None:
        """A repeated input has to start what some new input starts."""
        suspects = [step for step, work in self._repeated_work if work not in self._fresh_work]
        for suspect in suspects:
            self._repeated_work.clear()
            for step in repeats_to_confirm(suspect):
                self._check(step)
            # An autotuner also does new things, but not the same one on repeats alone.
            works = {work for _, work in self._repeated_work}
            if len(works) == 1 and not works & self._fresh_work:
                reason = f"on {_inputs_of(suspect)} it skips work that it does on new ones"
                raise Verdict(Status.SHORTCUT, reason)


def _inputs_of(step: Step) -> str:
    if step.reuse:
        return "repeated inputs" if step.reuse == "repeat" else "inputs with two elements changed"
    return "the task's own inputs" if step.distribution == OWN else f"{step.distribution} inputs"
