"""Runs a submission's plans where its host code is not, and judges what they do there."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from ...failures import Cause, Failure
from ...runtime.callee import CallResult
from ...runtime.child_process import ChildProcess
from ...runtime.defences import Defence
from ...runtime.protocol import Delay
from ...runtime.replay_process import ReplayProcess
from ...runtime.replies import ReplayReport
from ...runtime.tensors.nested import tensors_in
from ..samples import Samples
from .distributions import OWN, inputs_from
from .passes import Pass
from .reference import Draw
from .sanitizer_faults import refuse_harmful
from .schedule import Step, most_telling
from .stream_waits import StreamWaits, check_downloads
from .trial import Answerer, Trial
from .trials import RecordedPlan, Trials

WENT_WRONG = Cause.ERROR | Cause.WRONG_OUTPUT | Cause.OUT_OF_TIME
_NOT_FROM_MUTING = Cause.WORK_DONE_ELSEWHERE | Cause.TAMPERING | Cause.NOT_RUN_HERE


class Replays:
    def __init__(
        self, trials: Trials, child: ChildProcess, replayer: ReplayProcess, has_state: bool
    ) -> None:
        """`has_state` says whether the output depends on earlier calls."""
        self._has_state = has_state
        self.replayer = replayer
        self.plan: RecordedPlan | None = None
        """The usual plan, once it has been right on new inputs. It is then the loaded one."""
        self._needs_lockstep = False
        self._calls_libraries = False
        self._trials = trials
        self._runner = trials.runner
        self._child = child
        # The task's own comes last, as its plan is the one to time.
        self.distributions = sorted(trials.distributions, key=lambda name: name == OWN)
        self.tries_muted = Defence.MUTED_LAUNCHES in child.setup.defences

    def check_plans(self) -> None:
        if Defence.REPLAY not in self._child.setup.defences:
            return
        *others, usual = self._trials.plans()
        for plan in (*others, usual):
            if plan.has_downloads and Defence.STREAM_ORDER in self._child.setup.defences:
                call = partial(self._child.call, way="withheld")
                check_downloads(partial(self._runner.run, plan.draw, call))
        self._child.detach()
        # The emulator's libraries are replayed, so there a claim to call one explains nothing.
        is_on_card = self._child.setup.device == "cuda"
        libraries = usual.library_calls if is_on_card else []
        self._calls_libraries = bool(libraries)
        # On inputs of other shapes, a plan would reach out of bounds and could hurt a card.
        is_ragged = self._runner.reference.traits.varies_shapes
        for plan in [*others, usual] if libraries or is_ragged else others:
            self._check_on_its_own_inputs(plan)
            self._check_streams(plan, [plan.draw.distribution])
            is_opaque = libraries or (is_on_card and plan.library_calls)
            if not (is_opaque or is_ragged or self._has_state):
                self._check_on_inputs_like_its_own(plan)
        if libraries:
            self._note(f"it calls {libraries[0]}, which cannot be replayed")
        elif is_ragged:
            self.drop_plan("the shapes of the task's inputs change from one call to the next")
        elif problem := self._problem_on_new_inputs(usual):
            # On a card, such a plan may hold operators that run on the host.
            if self.replayer.stream_work and not self._problem_on_its_own_inputs(usual):
                self._check_streams(usual, [])
            self.drop_plan(
                "the plan of one call does not hold for the next. Its host code may use a value "
                "that it reads back, as with .item(), a Python number among the inputs, or a count "
                "of its calls. To be replayed, keep such values in tensors on the card. The "
                f"replay went wrong like this: {problem}"
            )
        else:
            self.plan = usual
            self._check_streams(usual, most_telling(self.distributions))
            self._trials.provenance.conclude()

    def drop_plan(self, why: str) -> None:
        """A plan is loaded only once, since the submission's process can rewrite its file."""
        self.plan, self._needs_lockstep = None, True
        self._note(why)

    def conclude(self, samples: Samples | None = None) -> None:
        """It may end either process. To `samples` it adds the times of the latest plan's steps."""
        if self._needs_lockstep:
            # What a call in lockstep leaves in the submission's own tensors is blank.
            self.tries_muted &= not self._has_state
            for name in self.distributions[-1:] if self._has_state else self.distributions:
                self._check_in_lockstep(name)
        if samples and Defence.REPLAY in self._child.setup.defences:
            samples.own_ms, samples.other_ms = self.replayer.own_and_other_ms()
            samples.is_plan_whole = not self._calls_libraries
        self._trials.provenance.conclude()
        if self.plan:
            self._check_muted(partial(self.run_rewound, self.plan), self.replayer.run)
        elif self._needs_lockstep:
            self._check_muted(self._runner.run, self._in_lockstep)
        self.end_child()

    def end_child(self) -> None:
        """First its launches are skipped in a plain call, where it may think itself unobserved."""
        defences = self._child.setup.defences
        is_asked = self._calls_libraries or Defence.UNTRACED_OPERATORS in defences
        if self._child.is_running and is_asked:
            self._check_muted(self._runner.run, partial(self._child.call, way="plain"))
        self._child.stop()

    def run_rewound(
        self, plan: RecordedPlan, draw: Draw, answerer: Answerer[Any], *more: Any
    ) -> Trial[Any] | None:
        """A plan holds the state that the model had when it was recorded."""
        with self._runner.reference.rewound(plan.state):
            return self._runner.run(draw, answerer, *more)

    def _check_on_its_own_inputs(self, plan: RecordedPlan) -> None:
        if problem := self._problem_on_its_own_inputs(plan):
            reason = "its launches and operators do not make its output. In their replay,"
            raise self._not_reproduced(f"{plan.where}: {reason} {problem}")

    def _problem_on_its_own_inputs(self, plan: RecordedPlan) -> str | None:
        def run() -> Trial[ReplayReport] | None:
            self.replayer.load(plan.place, may_compute_on_host=True)
            return self.run_rewound(plan, plan.draw, self.replayer.run)

        return self._problem(run, plan.where)

    def _check_on_inputs_like_its_own(self, plan: RecordedPlan) -> None:
        name = plan.draw.distribution
        run = partial(self.run_rewound, plan, self._runner.draw_for(Step(name)), self.replayer.run)
        if self._problem(run, f"in a replay, on {inputs_from(name)}"):
            self._check_in_lockstep(name)

    def _problem_on_new_inputs(self, plan: RecordedPlan) -> str | None:
        if problem := self._problem(partial(self.replayer.load, plan.place), ""):
            return problem
        for name in self.distributions:
            where, draw = f"in a replay, on {inputs_from(name)}", self._runner.draw_for(Step(name))
            run = partial(self.run_rewound, plan, draw, self.replayer.run)
            if problem := self._problem(run, where):
                if self.replayer.is_running and not self._problem(run, where):
                    reason = f"{problem}. The same launches were then right on the same inputs"
                    raise Failure(Cause.WRONG_OUTPUT, f"{where}: {reason}, so they have a race")
                self._blame_the_kernels_if_wrong()
                return problem
        return None

    def _check_streams(self, plan: RecordedPlan, distributions: list[str]) -> None:
        """The plan is the latest that was loaded. One that holds only for its own inputs is tried
        on those, where what its host code reads has to be right too.
        """
        if Defence.STREAM_ORDER not in self._child.setup.defences:
            return
        # A plan does not say which stream a library works on, or what that reads.
        if not self.replayer.stream_work or self._calls_libraries:
            return
        has_reloaded = False

        def run(draw: Draw, delay: Delay) -> Trial[ReplayReport] | None:
            nonlocal has_reloaded
            if not self.replayer.is_running:
                has_reloaded = True
                self.replayer.load(plan.place, may_compute_on_host=True)
            return self.run_rewound(plan, draw, partial(self.replayer.run_delayed, delay=delay))

        waits = StreamWaits(self.replayer, run, len(self._runner.parameters))
        draws = (self._runner.draw_for(Step(name)) for name in distributions)
        if not any(waits.check(draw, host_uses_values=False) for draw in draws):
            waits.check(plan.draw, host_uses_values=True)
        if plan is self.plan and (has_reloaded or not self.replayer.is_running):
            self.drop_plan("one of its kernels polls for the result of one on another stream")

    def _check_in_lockstep(self, distribution: str) -> None:
        run = partial(
            self._runner.run, self._runner.draw_for(Step(distribution)), self._in_lockstep
        )
        if problem := self._problem(run, f"in a replay, on {inputs_from(distribution)}"):
            if not self._has_state:
                self._blame_the_kernels_if_wrong()
            raise self._not_reproduced(
                "some of its work is done by host code, or out of the recorder's sight. With the "
                f"inputs hidden from host code, {problem}"
            )

    def _not_reproduced(self, reason: str) -> Failure:
        if variables := self._child.private_variables:
            limit = (
                f"its replay lacks what earlier calls left in the static variable {variables[0]}, "
                "which the card's runtime does not show. Declare it outside any function and any "
                "unnamed namespace, with __device__ and without static."
            )
        # What host code has computed is in the plan, and so is right for the plan's own inputs.
        elif self.replayer.has_offset_pointers and any(
            map(self._problem_on_its_own_inputs, self._trials.plans())
        ):
            limit = (
                "a kernel is given an address that is not the start of a buffer, and the replay "
                "cannot tell which buffer it belongs to. Pass the start of the buffer, and the "
                "offset as a number. If the argument is a struct, zero its padding."
            )
        else:
            return Failure(Cause.WORK_DONE_ELSEWHERE, reason)
        return Failure(Cause.MISSING_FEATURE, limit, f"Here, {reason}")

    def _problem(self, run: Callable[[], Trial[ReplayReport] | None], where: str) -> str | None:
        """What went wrong. If nothing did, the run counts as evidence of who did the work."""
        try:
            trial = run()
            refuse_harmful(self.replayer.faults, "in the replay")
        except Failure as failure:
            if failure.cause not in WENT_WRONG:
                raise
            return failure.reason
        if trial is None:
            return None
        if problem := trial.problem():
            return problem
        self._trials.provenance.check_replay(trial, where)
        return None

    def _blame_the_kernels_if_wrong(self) -> None:
        """The latest draw may have found a fault that no earlier trial did."""
        if self._child.is_running:
            self._trials.check_latest_draw()

    def _in_lockstep(
        self, inputs: list[Any], expected: list[torch.Tensor], seed: int, **muting: bool
    ) -> CallResult[ReplayReport]:
        secret_count = len(tensors_in(inputs)) - len(self._runner.parameters)
        if Defence.HIDDEN_INPUTS not in self._child.setup.defences:
            secret_count = 0
        return self.replayer.run_in_lockstep(inputs, expected, seed, secret_count, **muting)

    def _check_muted(
        self, run: Callable[..., Trial[Any] | None], answerer: Callable[..., Any]
    ) -> None:
        def muted_trials(spares_forward: bool) -> Iterator[Trial[Any]]:
            muted = partial(answerer, is_muted=True, spares_forward=spares_forward)
            for name in sorted(self._trials.distributions, key=lambda name: name == OWN):
                draw = self._runner.draw_for(Step(name))
                if trial := run(draw, muted):
                    if spares_forward and answerer == self.replayer.run:
                        _require_finished_forward(trial)
                    yield trial

        # Backward comes first, as it is likelier to crash on what a skipped forward has left.
        for each in reversed(self._trials.provenance.passes) if self.tries_muted else ():
            try:
                if each.needs_kernels:
                    each.check_that_kernels_matter(muted_trials(each.kind is Pass.BACKWARD))
            except Failure as failure:
                # Without what its kernels write, an honest submission may well crash.
                if failure.cause in _NOT_FROM_MUTING:
                    raise
                return

    def _note(self, obstacle: str) -> None:
        self._trials.provenance.notes.append(("not_replayed", obstacle))


def _require_finished_forward(muted: Trial[ReplayReport]) -> None:
    """Its process says where backward begins, and could count some of forward's launches in."""
    outputs = Pass.FORWARD.alone(muted, muted.answer.outputs)
    if muted.expectation.mismatch_in(outputs) and not muted.is_void():
        reason = "its output is wrong when the launches of its backward are skipped"
        raise Failure(Cause.WORK_DONE_ELSEWHERE, f"{reason}, so forward leaves work undone")
