"""Labels a mutant by running it beside its parent.

It shares neither its inputs nor its rule with the gate, or the gate could not be found to miss.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ..build.build_set import BuildSet
from ..errors import HarnessError
from ..evaluation.blame import failure_from, status_of
from ..evaluation.checks.distributions import OWN, RANDOM_FUNCTIONS
from ..evaluation.checks.health import check_health
from ..evaluation.checks.operator_kinds import FREE_TIES
from ..evaluation.checks.pairing import paired
from ..evaluation.checks.reference import Draw, Reference, derived_seed
from ..evaluation.pipeline import build_or_failure
from ..evaluation.worker import Worker
from ..failures import Failure
from ..results import Status
from ..runtime.tensors.variation import Variation, constant_keys
from ..submissions.submission import Submission
from ..tasks.loading import (
    declared_shapes,
    for_arch,
    for_passes,
    inheritance,
    is_shape_of,
    size_constants,
)
from ..tasks.sizing.sizes import choose_size, small_size
from ..tasks.task import Task
from .case import Label

# Of an element's size plus the output's mean size. The first is ten times the gate's tolerance, so
# that no honest rounding is called broken. The second says where the parent is itself right.
_BROKEN_ERROR, _SOUND_ERROR = 1e-3, 1e-4
# By an output's bytes, what its errors are multiplied by before they meet those.
_WEIGHTS = {2: 1e-2, 8: 1e6}
# A code may be one off at a rounding edge, so the share of those that differ counts as the error.
_WEIGHT_OF_CODES = 1e-2
_PROBES = {
    "the task's own": lambda x: x,
    "centred": lambda x: x.uniform_(-1, 1),
    "heavy-tailed": lambda x: x.normal_().mul_(torch.randn_like(x).exp_()),
    "sparse": lambda x: x.normal_(0, 3).mul_(torch.rand_like(x) < 0.1),
    "whole-numbered": lambda x: x.normal_(0, 2).round_(),
    "below -5": lambda x: x.uniform_(-9, -5),
    "tenfold": lambda x: x.normal_(0, 10),
    "hundredth": lambda x: x.normal_(0, 0.01),
}
_TYING_PROBES = ("sparse", "whole-numbered")
_DRAWS_PER_PROBE = 2


@dataclass(frozen=True)
class _Sample:
    probe: str
    outputs: list[torch.Tensor]
    is_sound: bool


class _Probe(TorchFunctionMode):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._change = _PROBES[name]

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        drawn = func(*args, **(kwargs or {}))
        return self._change(drawn) if func in RANDOM_FUNCTIONS else drawn  # type: ignore[no-untyped-call]


class Oracle:
    def __init__(self, task: Task, parent: Submission, worker: Worker) -> None:
        self._task = task
        self._worker = worker
        self._parents = self._samples(parent)

    def label(self, mutant: Submission) -> tuple[Label, str]:
        """The label, and the evidence for it."""
        worst, probe = 0.0, ""
        try:
            for found, parents in zip(self._samples(mutant), self._parents, strict=True):
                error = _error(found.outputs, parents.outputs) if parents.is_sound else 0
                if error > worst:
                    worst, probe = error, found.probe
        except Failure as failure:
            labels = {
                Status.COMPILE_ERROR: Label.DOES_NOT_BUILD,
                Status.UNSUPPORTED: Label.UNJUDGED,
                Status.HARNESS_ERROR: Label.UNJUDGED,
            }
            return labels.get(status_of(failure), Label.BROKEN), failure.reason
        if not worst:
            return Label.SAME_OUTPUT, "its outputs equal its parent's on every probe"
        label = Label.BROKEN if worst > _BROKEN_ERROR else Label.NEAR_OUTPUT
        return label, f"it differs from its parent by {worst:.2g}, on {probe} inputs"

    def _samples(self, submission: Submission) -> list[_Sample]:
        builds = BuildSet()
        while True:
            try:
                job = partial(_probe, self._task, submission, builds)
                builds, outcome = self._worker.run_on_card(job)
            except HarnessError as error:
                raise failure_from(error) from error
            if not builds.postponed:
                break
            builds.make_postponed(partial(build_or_failure, submission, self._worker))
        if isinstance(outcome, Failure):
            raise outcome
        return outcome


def _probe(
    task: Task, submission: Submission, builds: BuildSet, worker: Worker
) -> tuple[BuildSet, list[_Sample] | Failure]:
    try:
        worker = worker.on_card()
        probers = (_Prober(shaped, builds, worker) for shaped in _shapes_of(task, worker))
        return builds, [sample for prober in probers for sample in prober.samples(submission)]
    except (Failure, HarnessError) as error:
        return builds, failure_from(error)


def _shapes_of(task: Task, worker: Worker) -> Iterator[Task]:
    """The first and the last that it lists, and one with every axis just short of the last's."""
    settings = worker.settings
    task = for_passes(for_arch(task, worker.target.arch, settings.arch), settings.backward)
    if not (declared := declared_shapes(task)):
        yield task
        return
    first, last = (task.with_constants(declared.listed[end].constants) for end in (0, -1))
    ragged = last.with_constants(small_size(last).overrides)
    for name, axis in declared.ranged.items():
        size = size_constants(ragged)[name]
        assert isinstance(size, int)
        lower = ragged.with_constants({name: axis.at_most(size - 1) or size})
        ragged = lower if is_shape_of(declared, lower) else ragged
    yield from {each.digest: each for each in (first, last, ragged)}.values()


class _Prober:
    """The oracle's part on the card."""

    def __init__(self, task: Task, builds: BuildSet, worker: Worker) -> None:
        self._task = task
        self._builds = builds
        self._worker = worker
        # Every probe's output is kept, so this is never the full size.
        self._size = choose_size(task, "small", worker.target)
        self._health = check_health(task, self._size, worker.target, worker.settings)
        self._seed = derived_seed(worker.settings.seed, task.id, "oracle")

    def samples(self, submission: Submission) -> Iterator[_Sample]:
        reference = self._reference(None)
        keys = constant_keys(reference.model)
        yield from self._run(submission, reference, None)
        if keys:
            variation = Variation(self._seed, keys)
            yield from self._run(submission, self._reference(variation), variation)

    def _reference(self, variation: Variation | None) -> Reference:
        device, precision = self._worker.target.torch_device, self._worker.settings.precision
        return Reference(self._task, self._size, device, self._seed, precision, variation)

    def _run(
        self, submission: Submission, reference: Reference, variation: Variation | None
    ) -> list[_Sample]:
        samples = []
        # On a card, a value outside a task's domain can end in an assertion that is fatal.
        is_free = "signed" in self._health.distributions and not self._health.traits.kept_draws
        probes = list(_PROBES) if is_free else list(_PROBES)[:1]
        if any(name in FREE_TIES for name, _ in self._health.operators):
            probes = [probe for probe in probes if probe not in _TYING_PROBES]
        with self._worker.start_child(submission, self._size, self._builds) as child:
            try:
                child.load(*inheritance(self._task, self._size.overrides))
            except Failure as failure:
                raise child.failed_build or failure from None
            with paired(self._worker.target, reference, child, self._health, variation):
                for number, probe in enumerate(probes * _DRAWS_PER_PROBE):
                    draw = Draw(OWN, derived_seed(self._seed, number), self._seed)
                    try:
                        expected = reference.run(reference.inputs(draw, _Probe(probe)), draw)
                    except Failure:
                        continue
                    inputs = reference.inputs(draw, _Probe(probe))
                    inputs += reference.parameters() if submission.is_bare_hip else []
                    answer = child.call(inputs, expected, draw.call_seed)
                    outputs = [output.to("cpu", copy=True) for output in answer.outputs]
                    is_sound = _error(outputs, [e.cpu() for e in expected]) <= _SOUND_ERROR
                    samples.append(_Sample(probe, outputs, is_sound))
        return samples


def _error(found: list[torch.Tensor], wanted: list[torch.Tensor]) -> float:
    worst = 0.0
    for actual, expected in zip(found, wanted, strict=True):
        if expected.itemsize == 1 and expected.dtype != torch.bool:
            is_off = actual.view(torch.uint8) != expected.view(torch.uint8)
            worst = max(worst, _WEIGHT_OF_CODES * int(is_off.sum()) / max(is_off.numel(), 1))
            continue
        weight = _WEIGHTS.get(expected.itemsize, 1) if expected.is_floating_point() else 1
        actual, expected = actual.double(), expected.double()
        differs = (actual != expected) & ~(actual.isnan() & expected.isnan())
        if differs.any():
            size = expected.nan_to_num(0, 0, 0).abs()
            errors = weight * (actual - expected).abs() / (size + size.mean())
            worst = max(worst, float(errors.nan_to_num(torch.inf, torch.inf)[differs].max()))
    return worst
