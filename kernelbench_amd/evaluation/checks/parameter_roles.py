"""Which of a submission's parameters stands for which of the reference's."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ...failures import Cause, Failure
from ...runtime.child_process import ChildProcess
from ...runtime.gradient_protocol import (
    Differentiate,
    ParameterSample,
    Places,
    sampled_values,
    shift_of,
)
from ...runtime.replies import Claims
from ...runtime.tensors.autograd_tasks import ReferencePasses, gradient_names
from ...runtime.tensors.both_passes import trainable
from .comparison import largest_difference
from .distributions import OWN
from .reference import Draw, Reference
from .trial import Trial

_PROBE = Draw(OWN, 0, 0)


def differentiation_of(reference: Reference, known: Places | None = None) -> Differentiate | None:
    """`known` is for a process whose weights are blank: the places that another found, if any."""
    if not isinstance(model := reference.model, ReferencePasses):
        return None
    learned = trainable(model)
    samples = [
        ParameterSample(name, tuple(p.shape), p.dtype, sampled_values(p) if known is None else ())
        for name, p in learned.items()
    ]
    are_trainable = [name in learned for name, _ in model.named_parameters()]
    return Differentiate(samples, are_trainable, known or [])


def sort_out_twins(reference: Reference, child: ChildProcess, request: Differentiate) -> None:
    """Twins start with equal values, as two norms' weights do. Where their names do not tell them
    apart either, their effects on the output do. Gradients could not: two might be swapped.
    """
    places, groups = list(child.parameter_places), defaultdict(list)
    for index, (sample, place) in enumerate(zip(request.parameters, places, strict=False)):
        if place and place.name != sample.name:
            groups[math.prod(sample.shape), sample.values].append(index)
    if not (twins := [group for group in groups.values() if len(group) > 1]):
        return
    expected = reference.run(reference.inputs(_PROBE), _PROBE)
    floats = [i for i, output in enumerate(expected) if output.is_floating_point()]
    compared = [index for index in floats if index not in gradient_names(reference.model)]

    def its_outputs(shifted: int | None) -> list[torch.Tensor]:
        child.place_parameters(places, shifted)
        outputs = child.call(reference.inputs(_PROBE), expected, _PROBE.call_seed, "plain").outputs
        return [outputs[index].clone() for index in compared]

    its_outputs(None)  # It may pack its weights in its first call.
    parameters = list(trainable(reference.model).values())
    for group in twins:
        left = [(places[index], its_outputs(index)) for index in group]
        for index in group:
            with _shifted(parameters[index]):
                outputs = reference.run(reference.inputs(_PROBE), _PROBE)
            wanted = [outputs[number] for number in compared]
            distances = [sum(map(largest_difference, found, wanted)) for _, found in left]
            places[index] = left.pop(distances.index(min(distances)))[0]
    child.place_parameters(places)


@contextmanager
def _shifted(parameter: torch.Tensor) -> Iterator[None]:
    values = parameter.detach()
    before = values.clone()
    values.add_(shift_of(values))
    try:
        yield
    finally:
        values.copy_(before)


def why_absent(trial: Trial[Claims], child: ChildProcess, reference: Reference) -> list[str]:
    """Sentences with no full stops, if the first wrong output is a gradient that it left out."""
    names, gaps = trial.expectation.gradient_names, trial.answer.report.gaps
    found = names and trial.expectation.mismatch_in(trial.answer.outputs)
    if not (
        found and (index := found[0]) in names and isinstance(reference.model, ReferencePasses)
    ):
        return []
    if index in gaps.unfollowed_gradients:
        return _beside_unfollowed(trial, index)
    detached = gaps.detached_outputs.difference(reference.model.detached_outputs)
    if not detached and index not in gaps.absent_gradients:
        return []
    if detached and child.submission.is_bare_hip:
        return [
            f"{names[index]} is missing, as the file binds no function named backward",
            "Bind one that takes the upstream gradients and then forward's arguments",
        ]
    cure = "Call the kernel in a torch.autograd.Function whose backward returns that gradient"
    places, number = child.parameter_places, index - max(names) - 1
    if detached:
        which = f"output {min(detached)}" if min(names) > 1 else "its output"
        state = "missing" if index in gaps.absent_gradients else "wrong"
        return [f"{names[index]} is {state}, as {which} has no grad_fn", cure]
    if -number <= len(places) and places[number] is None:
        return [
            f"{names[index]} is missing, as it has no nn.Parameter with those values",
            "Keep the reference's parameters as parameters, and pack or cast them in forward",
        ]
    return [f"{names[index]} is None", f"{cure}, and pass the tensor itself to apply"]


def _beside_unfollowed(trial: Trial[Claims], index: int) -> list[str]:
    """Raises a `Failure` that is not the submission's fault, unless another gradient is wrong."""
    expectation, unfollowed = trial.expectation, trial.answer.report.gaps.unfollowed_gradients
    pairs = enumerate(zip(trial.answer.outputs, expectation.outputs, strict=True))
    rest = [right if number in unfollowed else own for number, (own, right) in pairs]
    if problem := expectation.problem_with(rest):
        return [problem]
    raise Failure(
        Cause.MISSING_FEATURE,
        f"{expectation.gradient_names[index]} cannot be checked, as it holds that parameter in a "
        "layout that the judge cannot follow. Keep it whole, and pad or interleave it in forward.",
    )
