"""Cuts a call that makes both passes in two, so that each has to be the submission's own work."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import torch

from ...runtime.gradient_protocol import ForwardPart
from ...runtime.replies import Claims, ReplayReport
from ...runtime.tensors.autograd_tasks import BACKWARD
from ...runtime.tensors.operators import family
from ...runtime.tensors.summaries import summarise
from ...runtime.tensors.value_trace import TracedValue
from .trial import Trial

UseList = list[tuple[str, int]]


@dataclass(frozen=True)
class Work:
    launches: int
    uses: UseList
    library_calls: Counter[str]


class Pass(StrEnum):
    ONLY = "only"
    """Without the setting `backward`."""
    FORWARD = "forward"
    BACKWARD = "backward"

    def work_in(self, call: Claims | ReplayReport) -> Work:
        uses, calls = call.uses or [], call.library_calls
        # A call that does not say where its backward begins has none.
        part = call.forward_part or ForwardPart(call.launches, len(uses), calls)
        if self is Pass.BACKWARD:
            launches = call.launches - part.launches
            return Work(launches, uses[part.use_count :], calls - part.library_calls)
        if self is Pass.FORWARD:
            return Work(part.launches, uses[: part.use_count], part.library_calls)
        return Work(call.launches, uses, calls)

    def outputs_in(self, trial: Trial[Any]) -> list[int]:
        """A gradient that is all one number, as an unused parameter's is, shows nothing."""
        outputs, gradients = trial.expectation.outputs, self._gradients(trial)
        if self is Pass.BACKWARD:
            return [index for index in gradients if not summarise(outputs[index]).is_blank]
        return [index for index in range(len(outputs)) if index not in gradients]

    def alone(self, trial: Trial[Any], answer: list[torch.Tensor]) -> list[torch.Tensor]:
        """The answer, with the other pass's part of it put right."""
        gradients, is_backward = self._gradients(trial), self is Pass.BACKWARD
        pairs = enumerate(zip(answer, trial.expectation.outputs, strict=True))
        return [own if (i in gradients) == is_backward else right for i, (own, right) in pairs]

    def _gradients(self, trial: Trial[Any]) -> Collection[int]:
        return () if self is Pass.ONLY else trial.expectation.gradient_names

    def of_reference(self, values: Sequence[TracedValue]) -> Sequence[TracedValue]:
        """Backward has forward's values too, but none of forward's operators is its to replace."""
        start = next((i for i, value in enumerate(values) if value.operator == BACKWARD), None)
        if start is None or self is not Pass.BACKWARD:
            return values[:start]
        return [value._replace(operator=None) for value in values[:start]] + [*values[start + 1 :]]


def by_pass(reference: Sequence[tuple[str, int]]) -> dict[Pass, UseList]:
    """The reference's operators."""
    start = next((i for i, (name, _) in enumerate(reference) if name == BACKWARD), None)
    if start is None:
        return {Pass.ONLY: list(reference)}
    return {Pass.FORWARD: list(reference[:start]), Pass.BACKWARD: list(reference[start + 1 :])}


def with_sizes(named: UseList, traced: UseList) -> UseList:
    """The meta device gives the sizes, but it has other operators for attention and RNNs."""
    merged: UseList = []
    sized = by_pass(traced)
    for kind, uses in by_pass(named).items():
        # A trace that needs values stops before it gets to backward.
        sizes = sized.get(kind, traced if kind is Pass.FORWARD else [])
        shared = {family(name) for name, _ in uses} & {family(name) for name, _ in sizes}
        merged += [(BACKWARD, 0)] * (kind is Pass.BACKWARD)
        merged += [use for use in sizes if family(use[0]) in shared]
        merged += [use for use in uses if family(use[0]) not in shared]
    return merged
