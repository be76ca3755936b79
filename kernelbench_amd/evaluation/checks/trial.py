"""One trial: a draw, the reference's answer to it and the submission's."""

from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from ...runtime.child_process import CallResult, ChildProcess
from ...runtime.stopwatch import Clock, Stopwatch
from .baseline import CompiledBaseline
from .comparison import Tolerances, is_finite
from .distributions import OWN
from .expectation import Expectation
from .reference import Draw, OutsideDomain, Reference, derived_seed, versions
from .schedule import Step


@dataclass(frozen=True)
class Trial:
    step: Step
    answer: CallResult
    expectation: Expectation
    reference_ms: float | None
    may_change: list[int]
    """The inputs that the reference itself writes to."""


class TrialRunner:
    def __init__(
        self,
        reference: Reference,
        child: ChildProcess,
        tolerances: Tolerances,
        allows_non_finite: bool,
        seed: int,
        compiles_baseline: bool,
    ) -> None:
        self._reference = reference
        self._child = child
        self._tolerances = tolerances
        self._allows_non_finite = allows_non_finite
        self._seed = seed
        self._numbers = count()
        self._draw: Draw | None = None
        self._stopwatch = Stopwatch() if reference.device == "cuda" else None
        self._compiles_baseline = compiles_baseline
        self._compiled: CompiledBaseline | None = None

    def run(self, step: Step, is_traced: bool, is_muted: bool = False) -> Trial | None:
        """None, with the submission not called, if the reference fails on this draw."""
        reference, draw = self._reference, self._next_draw(step)
        state = reference.state()
        try:
            with reference.domain_of(draw):
                inputs = reference.inputs(draw)
                before = versions(inputs)
                outputs, reference_ms = self._run_reference(inputs, draw, step.clock)
            must_be_finite = draw.distribution != OWN and not self._allows_non_finite
            if must_be_finite and not all(map(is_finite, outputs)):
                raise OutsideDomain
        except OutsideDomain:
            reference.restore(state)
            return None
        may_change = [i for i, version in enumerate(versions(inputs)) if version != before[i]]
        if may_change:
            inputs = reference.inputs(draw)
        if self._child.submission.is_bare_hip:
            inputs += reference.parameters()
        conditions = (is_traced, is_muted, step.clock)
        answer = self._child.call(inputs, outputs, draw.call_seed, *conditions)
        expectation = Expectation(reference, draw, state, outputs, self._tolerances)
        return Trial(step, answer, expectation, reference_ms, may_change)

    def free_the_card(self) -> None:
        self._stopwatch = self._compiled = None

    def time_reference_ms(self, step: Step) -> float:
        draw = self._next_draw(step)
        _, time_ms = self._run_reference(self._reference.inputs(draw), draw, step.clock)
        assert time_ms is not None
        return time_ms

    def _next_draw(self, step: Step) -> Draw:
        if step.reuse and self._draw:
            self._draw = replace(self._draw, is_nudged=step.reuse == "nudge")
        else:
            number = next(self._numbers)
            input_seed, call_seed = (
                derived_seed(self._seed, p, number) for p in ("inputs", "call")
            )
            self._draw = Draw(step.distribution, input_seed, call_seed)
        return self._draw

    def _run_reference(
        self, inputs: list[Any], draw: Draw, clock: Clock | None
    ) -> tuple[list[Any], float | None]:
        reference = self._reference
        if self._stopwatch is None or clock is None:
            return reference.run(inputs, draw), None
        if not self._compiles_baseline:
            with reference.running(draw):
                result, time_ms = self._stopwatch.time_ms(lambda: reference.forward(inputs), clock)
                return reference.outputs_of(result), time_ms
        compiled = self._compiled = self._compiled or CompiledBaseline(reference.model)
        # Inputs of its own, as forward may write to them.
        spare = reference.inputs(draw)
        with reference.running(draw):
            time_ms = self._stopwatch.time_ms(lambda: compiled.forward(spare), clock)[1]
        spare.clear()
        return reference.run(inputs, draw), time_ms
