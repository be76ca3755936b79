"""The calls of the submission itself: draw, run both sides, compare."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from ...failures import Cause, Failure
from ...runtime.child_process import ChildProcess
from ...runtime.defences import Defence
from ...runtime.protocol import PlanPlace, Route
from ...runtime.replies import Claims
from ...settings import Settings
from ..samples import Samples
from .causes import explained
from .comparison import passes_kernelbench
from .distributions import OWN, inputs_from
from .health import Health
from .provenance import Provenance
from .reference import Draw, State
from .sanitizer_faults import refuse_harmful
from .schedule import KERNELBENCH_TRIALS, Step, repeats_to_confirm, usable
from .trial import Trial, TrialRunner

# Code that goes another way on every input is judged in lockstep anyway.
_MOST_PLANS = 6


@dataclass(frozen=True)
class RecordedPlan:
    """The plan of one call, and what it takes to make that call's answer again."""

    place: PlanPlace
    draw: Draw
    state: State
    where: str
    library_calls: list[str]
    has_downloads: bool


@dataclass
class Evidence:
    """What the trials have shown so far, which outlives a failure."""

    trials: int = 0
    own_trials: int = 0
    kernelbench_pass: bool | None = None
    samples: Samples | None = None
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
        runner: TrialRunner,
        child: ChildProcess,
        health: Health,
        settings: Settings,
        defences: frozenset[Defence],
        evidence: Evidence,
        dump_folder: Path | None = None,
    ) -> None:
        self.runner = runner
        self.provenance = Provenance(
            health.operators, settings, defences, evidence.kept_operators, evidence.notes
        )
        self.distributions = usable(health.distributions, defences)
        self.variations = runner.reference.variations()
        self._child = child
        self._dump_folder = dump_folder
        self._defences = defences
        self._evidence = evidence
        self._can_tell = False
        self._plans: dict[int, RecordedPlan] = {}
        self._usual_path: int | None = None
        self._fresh_work: set[object] = set()
        self._repeated_work: list[tuple[Step, object]] = []

    def run(self, steps: Iterable[Step]) -> None:
        with self.finishing_kernelbenchs_trials():
            for step in steps:
                self._check(step)

    def check_latest_draw(self) -> None:
        """Calls the submission itself on the inputs of a replay that has gone wrong."""
        self.run([Step(self.runner.latest.distribution, "replayed")])

    def plans(self) -> list[RecordedPlan]:
        """One for each way that calls after the first have gone, the usual one last."""
        if not self._plans:
            self.run([Step(OWN)])
        return [
            self._plans[path] for path in sorted(self._plans, key=lambda p: p == self._usual_path)
        ]

    def record_on_own_inputs(self) -> None:
        """The usual plan may be that of a call on other inputs, whose tolerance is looser."""
        if (path := self._usual_path) is not None and self._plans[path].draw.distribution != OWN:
            del self._plans[path]
            self._usual_path = None
            self.run([Step(OWN)])

    def check_repeats(self) -> None:
        """A repeated input, or a plain call, has to start what some recorded new one starts."""
        suspects = [step for step, work in self._repeated_work if work not in self._fresh_work]
        for suspect in sorted(dict.fromkeys(suspects), key=lambda step: step.is_plain):
            self._repeated_work.clear()
            self.run(repeats_to_confirm(suspect))
            # An autotuner also does new things, but not the same one on repeats alone.
            works = {work for _, work in self._repeated_work}
            if len(works) == 1 and not works & self._fresh_work:
                reason = f"on {_inputs_of(suspect)} it skips work that it does on new ones"
                if suspect.is_plain:
                    reason = "it launches other kernels when its calls are not being recorded"
                raise Failure(Cause.WORK_DONE_ELSEWHERE, reason)

    def require_that_trials_can_tell(self) -> None:
        if not self._can_tell:
            raise Failure(
                Cause.TASK_CANNOT_TELL,
                "with this seed's weights, the task's float32 and float64 results differ so much "
                "that zeros would have passed every trial too",
            )

    @contextlib.contextmanager
    def finishing_kernelbenchs_trials(self) -> Iterator[None]:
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
                    self._run_trial(Step(OWN, is_plain=True))
            raise

    def _check(self, step: Step) -> None:
        where, trial = f"trial {self._evidence.trials + 1}, on {_inputs_of(step)}", None
        try:
            if trial := self._run_trial(step):
                self._child.transcript.note_latest(f"in {where}")
            if not (trial and self._counts(trial, step, where)):
                return self._check(Step(OWN))
        except Failure as failure:
            if failure.cause in Cause.WRONG_RUN | Cause.OUT_OF_TIME:
                self._dump(where, trial)
            raise
        return None

    def _dump(self, where: str, trial: Trial[Claims] | None) -> None:
        """Only the first failure, since the calls that look for its cause overwrite the output."""
        if folder := self._dump_folder:
            from .failure_dump import dump_trial  # It imports Pillow.

            self._dump_folder = None
            dump_trial(folder, where, self.runner.reference, self.runner.latest, trial)

    def _counts(self, trial: Trial[Claims], step: Step, where: str) -> bool:
        """False if another trial has to take its place."""
        evidence, claims, expectation = self._evidence, trial.answer.report, trial.expectation
        evidence.trials += 1
        refusal = self._child.device_state.refusal
        refuse_harmful(self._child.faults, where)
        if not refusal:
            self._require_launch(claims, where)
        if problem := expectation.problem_with(trial.answer.outputs):
            if refusal:
                raise Failure(Cause.CRASH, f"{where}: {refusal}")
            if trial.is_void():
                evidence.trials -= 1  # The reference itself is not to be trusted here.
                return False
            self.provenance.check_precision(claims, where)
            self._dump(where, trial)
            repeat = partial(self._call, replace(step, reuse=step.reuse or "repeat"))
            reason = explained(trial, problem, self._child, self.runner.reference, repeat)
            raise Failure(Cause.WRONG_OUTPUT, f"{where}: {reason}")
        if not self._can_tell:
            # The task's health was found with other weights.
            self._can_tell = not expectation.needed_allowance or not (
                expectation.accepts_zeros() or expectation.accepts_zero_gradients()
            )
        self._require_launch(claims, where)
        if trial.changed_input:
            raise Failure(Cause.WRONG_OUTPUT, f"{where}: {trial.changed_input}")
        self.provenance.check_claims(claims, where)
        self._note_work(step, claims)
        if evidence.trials > 1 and not step.is_plain and Defence.REPLAY in self._defences:
            self._note_plan(trial, where)
        return True

    def _note_plan(self, trial: Trial[Claims], where: str) -> None:
        claims = trial.answer.report
        if claims.path not in self._plans and len(self._plans) < _MOST_PLANS:
            origin = (trial.draw, trial.state, where, sorted(claims.library_calls))
            self._plans[claims.path] = RecordedPlan(
                self._child.export_plan(), *origin, claims.has_downloads
            )
        if trial.draw.distribution == OWN and claims.path in self._plans:
            self._usual_path = claims.path

    def _call(self, step: Step) -> Trial[Claims] | None:
        call = partial(self._child.call, way="plain" if step.is_plain else "recorded")
        return self.runner.run(self.runner.draw_for(step), call)

    def _run_trial(self, step: Step) -> Trial[Claims] | None:
        """Also keeps KernelBench's score."""
        evidence, is_own = self._evidence, step.distribution == OWN and not step.reuse
        try:
            trial = self._call(step)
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

    def _require_launch(self, claims: Claims, where: str) -> None:
        if claims.launches or Defence.LAUNCH_COUNT not in self._defences:
            return
        reason = f"{where}: forward returned without launching any of its own kernels"
        if not self._child.libraries_built and Route.TRITON not in self._child.routes:
            reason = "it builds no HIP extension, so PyTorch did all the work"
        raise Failure(Cause.NO_LAUNCH, reason)

    def _note_work(self, step: Step, claims: Claims) -> None:
        launches = (claims.launch_signature, frozenset(claims.library_calls.items()))
        work = (
            launches if claims.uses is None else (launches, frozenset(Counter(claims.uses).items()))
        )
        if step.reuse in ("repeat", "nudge") or step.is_plain:
            self._repeated_work.append((step, work))
        else:
            self._fresh_work |= {launches, work}


def _inputs_of(step: Step) -> str:
    if step.reuse in ("repeat", "nudge"):
        return "repeated inputs" if step.reuse == "repeat" else "inputs with two elements changed"
    return inputs_from(step.distribution)
