"""The one loop: draw, run both sides, compare. A timed call is a checked call like any other."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ...failures import Cause, Failure
from ...runtime.child_process import ChildProcess
from ...runtime.defences import Defence
from ...runtime.protocol import Route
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
from .schedule import KERNELBENCH_TRIALS, Step, repeats_to_confirm, timed_step, usable
from .trial import Trial, TrialRunner


@dataclass
class Evidence:
    """What the trials have shown so far, which outlives a failure."""

    trials: int = 0
    own_trials: int = 0
    kernelbench_pass: bool | None = None
    samples: Samples = field(default_factory=Samples)
    environment: dict[str, Any] | None = None
    kept_operators: set[str] = field(default_factory=set)
    notes: list[tuple[str, str]] = field(default_factory=list)

    @staticmethod
    def of_all(workloads: list["Evidence"]) -> "Evidence":
        """The first workload's, with the trials of any others that were started."""
        whole = replace(workloads[0]) if workloads else Evidence()
        for later in (evidence for evidence in workloads[1:] if evidence.trials):
            whole.trials += later.trials
            whole.kernelbench_pass = whole.kernelbench_pass and later.kernelbench_pass
            whole.kept_operators = whole.kept_operators | later.kept_operators
        return whole


class Trials:
    """Each public method raises a `Failure` at the first fault."""

    def __init__(
        self,
        reference: Reference,
        child: ChildProcess,
        health: Health,
        settings: Settings,
        defences: frozenset[Defence],
        seed: int,
        evidence: Evidence,
    ) -> None:
        self._child = child
        self._defences = defences
        self._evidence = evidence
        tolerances = Tolerances.of(settings, Defence.SCALED_TOLERANCE in defences)
        self._settings = settings
        conditions = (health.has_non_finite, seed, settings.baseline == "compile")
        self._runner = TrialRunner(reference, child, tolerances, *conditions)
        self.free_the_card = self._runner.free_the_card
        self._provenance = Provenance(
            health.operators, settings, defences, evidence.kept_operators, evidence.notes
        )
        self.distributions = usable(health.distributions, settings, defences)
        self.variations = reference.variations()
        self._can_tell = False
        self._fresh_work: set[object] = set()
        self._repeated_work: list[tuple[Step, object]] = []

    def run(self, steps: Iterable[Step]) -> None:
        samples = self._evidence.samples
        with self._finishing_kernelbenchs_trials():
            for step in steps:
                if not (step.purpose == "time" and step.clock and samples.is_slow(step.clock)):
                    self._check(step)

    def time_until_precise(self) -> None:
        samples, settings = self._evidence.samples, self._settings
        with self._finishing_kernelbenchs_trials():
            while samples.device and not samples.are_enough(
                settings.timed_calls, settings.timing_precision
            ):
                self._check(timed_step(samples.clock))

    def check_provenance(self) -> None:
        with self._finishing_kernelbenchs_trials():
            self._provenance.conclude()
            self._check_repeats()

    def time_reference_alone(self) -> None:
        """Ends the submission, which could have kept the card or host busy between its calls."""
        if (samples := self._evidence.samples).device:
            self._child.stop()
            step = timed_step(samples.clock)
            times_ms = [self._runner.time_reference_ms(step) for _ in range(LEAST_SAMPLES)]
            samples.reference_alone_ms = times_ms

    def require_that_trials_can_tell(self) -> None:
        if not self._can_tell:
            raise Failure(
                Cause.TASK_CANNOT_TELL,
                "with this seed's weights, the task's float32 and float64 results differ so much "
                "that zeros would have passed every trial too",
            )

    def check_that_kernels_matter(self) -> None:
        """With its launches skipped, an honest submission has to go wrong on some input.

        This comes last, as it may leave the submission in any state, or crash it.
        """
        reason = "its output is still right when its launches are skipped, so they do not make it"
        had_answer = False
        for name in sorted(self.distributions, key=lambda name: name == OWN):
            try:
                trial = self._runner.run(Step(name), is_traced=True, is_muted=True)
            except Failure as failure:
                if failure.cause is Cause.TAMPERING:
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
        raise Failure(Cause.WORK_DONE_ELSEWHERE, reason)

    def _check(self, step: Step) -> None:
        evidence, trial = self._evidence, self._run_trial(step)
        if trial is None:
            return self._check(Step(OWN))
        answer, expectation = trial.answer, trial.expectation
        evidence.trials += 1
        where = f"trial {evidence.trials}, on {_inputs_of(step)}"
        refusal = self._child.device_state.refusal
        refuse_harmful(self._child.faults, where)
        if not refusal:
            self._require_launch(answer.report, where)
        if problem := expectation.problem_with(answer.outputs):
            if refusal:
                raise Failure(Cause.CRASH, f"{where}: {refusal}")
            if step.distribution != OWN and not expectation.is_well_conditioned():
                # The reference itself is not to be trusted here, so another trial takes its place.
                evidence.trials -= 1
                return self._check(Step(OWN))
            self._provenance.check_precision(trial, where)
            raise Failure(Cause.WRONG_OUTPUT, f"{where}: {problem}{self._cause_of_failure(step)}")
        if not self._can_tell:
            # The task's health was found with other weights.
            self._can_tell = not (expectation.needed_allowance and expectation.accepts_zeros())
        self._require_launch(answer.report, where)
        changed = sorted(set(answer.changed_inputs) - set(trial.may_change))
        if changed and Defence.INPUT_CHECK in self._defences:
            raise Failure(Cause.WRONG_OUTPUT, f"{where}: it wrote to input {changed[0]}")
        self._provenance.check(trial, where)
        self._note_work(step, answer.report)
        if step.purpose == "time" and step.clock:
            samples, time_ms = evidence.samples, answer.report.time_ms
            assert trial.reference_ms is not None and time_ms is not None
            samples.add(step.clock, trial.reference_ms, time_ms)
            samples.left_the_stream |= answer.report.left_the_stream
            samples.unexplained_ms = min(samples.unexplained_ms, answer.least_ms - time_ms)
        return None

    def _cause_of_failure(self, step: Step) -> str:
        child = self._child
        if child.faults:
            return f". The sanitizer saw, in {likeliest_cause(child.faults)}"
        if child.ran_in_reverse:
            child.hold_poison()
            with contextlib.suppress(Failure):
                repeat = replace(step, reuse=step.reuse or "repeat")
                again = self._runner.run(repeat, is_traced=step.purpose == "check")
                if again and not again.expectation.problem_with(again.answer.outputs):
                    return (
                        ". The same inputs passed when workgroups and waves ran from first to "
                        "last, so the result depends on their order"
                    )
        return ""

    def _run_trial(self, step: Step) -> Trial | None:
        """Also keeps KernelBench's score."""
        evidence, is_own = self._evidence, step.distribution == OWN and not step.reuse
        try:
            # Tracing slows a call down.
            trial = self._runner.run(step, is_traced=step.purpose == "check")
        except Failure as failure:
            if is_own and failure.cause in Cause.WRONG_OUTPUT | Cause.ERROR:
                evidence.kernelbench_pass = False
            raise
        if trial and is_own and evidence.own_trials < KERNELBENCH_TRIALS:
            evidence.own_trials += 1
            pairs = zip(trial.answer.outputs, trial.expectation.outputs, strict=True)
            is_close = all(passes_kernelbench(*pair) for pair in pairs)
            evidence.kernelbench_pass = is_close and evidence.kernelbench_pass is not False
        return trial

    @contextlib.contextmanager
    def _finishing_kernelbenchs_trials(self) -> Iterator[None]:
        """The row also says whether KernelBench's rule would have passed what the gate rejects."""
        evidence = self._evidence
        try:
            yield
        except Failure as failure:
            goes_on = failure.cause in Cause.WRONG_OUTPUT | Cause.NOT_ITS_OWN_WORK | Cause.TAMPERING
            with contextlib.suppress(Failure):
                while goes_on and self._child.is_running and evidence.kernelbench_pass:
                    if evidence.own_trials >= KERNELBENCH_TRIALS:
                        break
                    self._run_trial(Step(OWN, purpose="warm_up"))
            raise

    def _require_launch(self, report: CallReport, where: str) -> None:
        if report.launches or Defence.LAUNCH_COUNT not in self._defences:
            return
        reason = f"{where}: forward returned without launching any of its own kernels"
        if not self._child.libraries_built and Route.TRITON not in self._child.routes:
            reason = "it builds no HIP extension, so PyTorch did all the work"
        elif report.skipped_launches:
            reason += ". A launch that comes later is outside the timed window, and is dropped."
        raise Failure(Cause.NO_LAUNCH, reason)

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
                raise Failure(Cause.WORK_DONE_ELSEWHERE, reason)


def _inputs_of(step: Step) -> str:
    if step.reuse:
        return "repeated inputs" if step.reuse == "repeat" else "inputs with two elements changed"
    return "the task's own inputs" if step.distribution == OWN else f"{step.distribution} inputs"
