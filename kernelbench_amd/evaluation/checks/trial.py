"""One trial: a draw, the reference's answer to it, and the submission's or its replay's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Generic, TypeVar

import torch

from ...runtime.callee import CallResult
from ...runtime.tensors.autograd_tasks import gradient_names
from ...runtime.tensors.nested import tensors_in
from ...runtime.tensors.number_types import is_narrow_float
from .comparison import Tolerances, is_finite
from .distributions import OWN
from .expectation import Expectation
from .reference import Draw, OutsideDomain, Reference, State, derived_seed, versions
from .schedule import Step

_Report = TypeVar("_Report")
Answerer = Callable[[list[Any], list[torch.Tensor], int], CallResult[_Report]]
"""It gets the inputs, the expected outputs for their shapes, and the call's seed."""


@dataclass(frozen=True)
class Trial(Generic[_Report]):
    draw: Draw
    state: State
    """The reference's, before this call."""
    answer: CallResult[_Report]
    expectation: Expectation
    changed_input: str | None
    """Says which input the answerer wrote to, if the reference does not."""

    def is_void(self) -> bool:
        """Whether a wrong answer may be the reference's fault."""
        return self.draw.distribution != OWN and not self.expectation.is_well_conditioned()

    def problem(self) -> str | None:
        problem = self.expectation.problem_with(self.answer.outputs)
        return self.changed_input if problem is None or self.is_void() else problem


class TrialRunner:
    def __init__(
        self,
        reference: Reference,
        tolerances: Tolerances,
        seed: int,
        allows_non_finite: bool,
        checks_inputs: bool,
        passes_parameters: bool,
    ) -> None:
        self.reference = reference
        self.tolerances = tolerances
        self._seed = seed
        self._allows_non_finite = allows_non_finite
        self._checks_inputs = checks_inputs
        self._passes_parameters = passes_parameters
        self._numbers = count()
        self.latest = Draw(OWN, 0, 0)

    @property
    def parameters(self) -> list[torch.Tensor]:
        """What a bare HIP file gets after the task's inputs."""
        return self.reference.parameters() if self._passes_parameters else []

    def draw_for(self, step: Step) -> Draw:
        if step.reuse:
            self.latest = replace(self.latest, is_nudged=step.reuse == "nudge")
        else:
            number = next(self._numbers)
            input_seed, call_seed = (
                derived_seed(self._seed, p, number) for p in ("inputs", "call")
            )
            self.latest = Draw(step.distribution, input_seed, call_seed)
        return self.latest

    def run(
        self,
        draw: Draw,
        answerer: Answerer[_Report],
        expected_from: Callable[[list[Any], Draw], list[torch.Tensor]] | None = None,
    ) -> Trial[_Report] | None:
        """None, with the answerer not called, if the reference fails on this draw."""
        reference = self.reference
        state = reference.state()
        try:
            with reference.domain_of(draw):
                inputs = reference.inputs(draw)
                # A cast that the random source does not see may have overflowed.
                codes = (t for t in tensors_in(inputs) if is_narrow_float(t.dtype))
                if draw.distribution != OWN and not all(map(is_finite, codes)):
                    raise OutsideDomain
                before = versions(inputs)
                outputs = (expected_from or reference.run)(inputs, draw)
            must_be_finite = draw.distribution != OWN and not self._allows_non_finite
            if must_be_finite and not all(map(is_finite, outputs)):
                raise OutsideDomain
        except OutsideDomain:
            reference.restore(state)
            return None
        may_change = [i for i, version in enumerate(versions(inputs)) if version != before[i]]
        may_change += reference.traits.written_inputs
        if may_change:
            inputs = reference.inputs(draw)
        answer = answerer([*inputs, *self.parameters], outputs, draw.call_seed)
        changed = sorted(set(answer.changed_inputs) - set(may_change))
        problem = f"it wrote to input {changed[0]}" if changed and self._checks_inputs else None
        if problem and gradient_names(reference.model):
            upstream = range(len(tensors_in(inputs[:-1])), len(tensors_in(inputs)))
            problem = "it wrote to an upstream gradient" if changed[0] in upstream else problem
        expectation = Expectation(reference, draw, state, outputs, self.tolerances)
        return Trial(draw, state, answer, expectation, problem)
