"""What a task's reference can tell apart, and on which inputs. It is found once and cached."""

import contextlib
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

from ...files.cache import digest, digest_files, remembered
from ...runtime import tensors
from ...runtime.card_lock import card_lock
from ...runtime.card_warm_up import warm_up_worker
from ...runtime.sandbox.library_settings import library_variables
from ...runtime.tensors.nested import tensors_in
from ...runtime.tensors.number_types import WIDE_FLOATS, zeros_like
from ...runtime.tensors.operators import OperatorLog
from ...settings import Settings
from ...targets.base import Target
from ...tasks.sizing.shrink import AFFORDABLE
from ...tasks.sizing.sizes import Size, small_size
from ...tasks.sizing.trace import TaskTrace
from ...tasks.task import Task
from .comparison import Tolerances, has_finite, is_finite, passes_kernelbench, root_mean_square
from .distributions import DISTRIBUTIONS, LAST_RESORT, OWN, SUNK, is_extreme
from .expectation import Expectation
from .passes import with_sizes
from .reference import Draw, OutsideDomain, Reference, derived_seed
from .trait_search import learn_traits
from .traits import Traits

ZEROS, THE_INPUT, ANOTHER_OUTPUT = "zeros", "the input", "another input's output"
_THIS_CODE = digest(
    [digest_files(Path(file).parent) for file in (__file__, tensors.__file__)],
    torch.__version__,
)
# Not the run's seed: a task is valid or invalid for every submitter alike.
_SEED = 0
# A task is valid if these tell trivial answers from right ones. Any other is vetted trial by trial.
_EXAMINED = (OWN, "signed", "wide", LAST_RESORT)
_VANISHED = 1e-12


@dataclass(frozen=True)
class Health:
    problem: str | None
    """Why the task is invalid, if it is."""
    distributions: list[str]
    training: bool
    remembers: bool
    """Whether its output depends on the calls before, as a recurrent network's may."""
    has_non_finite: bool
    """On its own inputs, as a masked output has."""
    operators: list[tuple[str, int]]
    pass_kernelbench: list[str]
    pass_our_gate: list[str]
    """These two list the trivial answers that each rule accepts."""
    traits: Traits


def check_health(task: Task, size: Size, target: Target, settings: Settings) -> Health:
    tolerances = Tolerances.of(settings)

    def examine() -> dict[str, Any]:
        refused = _refused_on_the_cpu(task) if target.is_gpu else set()
        reference = Reference(task, size, target.torch_device, _SEED, settings.precision)
        warm_up = partial(warm_up_worker, [name for name, _ in size.trace.uses])
        with card_lock(target, warm_up), reference.on_device():
            return asdict(_Examination(reference, tolerances).run(refused))

    conditions = (size.overrides, target.device_name, tolerances, settings.precision, settings.tf32)
    key = digest(_THIS_CODE, task.digest, conditions, library_variables())
    found = remembered("health", key, examine)
    return Health(**found | {"traits": Traits(**found["traits"])})


def uses_at(health: Health, trace: TaskTrace) -> list[tuple[str, int]]:
    return with_sizes(health.operators, trace.uses)


def _refused_on_the_cpu(task: Task) -> set[str]:
    """The distributions that make the task raise, as with a negative index or probability.

    On a card the same would be a failed assertion, after which this process could not use it.
    """
    size = small_size(task)
    if not AFFORDABLE.admits(size.trace):
        return set()
    reference = Reference(task, size, "cpu", _SEED)
    learn_traits(reference)
    refused = {
        distribution
        for distribution in DISTRIBUTIONS
        if _outputs_if_defined(reference, _draw(distribution, "examined")) is None
    }
    # If its domain has an edge near its own values, a rare draw from any other would cross it.
    return set(DISTRIBUTIONS) if "signed" in refused else refused


def _outputs_if_defined(reference: Reference, draw: Draw) -> list[torch.Tensor] | None:
    with contextlib.suppress(OutsideDomain), reference.domain_of(draw):
        return reference.run(reference.inputs(draw), draw)
    return None


class _Examination:
    def __init__(self, reference: Reference, tolerances: Tolerances) -> None:
        self._reference = reference
        self._tolerances = tolerances
        self._state = reference.state()
        self._pass_kernelbench: list[str] = []
        self._is_unstable = False

    def run(self, refused: set[str]) -> Health:
        training = not learn_traits(self._reference)
        if not training:
            self._reference.model.eval()
        draw = _draw(OWN, "another")
        inputs = self._reference.inputs(draw)
        self._reference.restore(self._state)
        with OperatorLog() as log:
            another = self._reference.run(inputs, draw)
        if any(t.is_floating_point() and t.itemsize <= 2 for t in tensors_in(inputs)):
            refused = refused | {name for name, d in DISTRIBUTIONS.items() if d.needs_32_bits}
        del inputs
        if remembers := self._remembers(draw, another):
            # The rounding that their loose tolerance lets by would be carried into the next call.
            refused = refused | set(filter(is_extreme, DISTRIBUTIONS))
        operators = [name for name, _ in log.uses]
        refused = refused | {name for name, d in DISTRIBUTIONS.items() if not d.suits(operators)}
        if SUNK not in refused and self._vanishes_on(SUNK):
            # An activation's far tail is all that is left, and a kernel may cut that off anywhere.
            refused.add(SUNK)

        usable = [name for name in (OWN, *DISTRIBUTIONS) if name not in {*refused, LAST_RESORT}]
        accepted = {ZEROS, THE_INPUT, ANOTHER_OUTPUT}
        for distribution in _EXAMINED:
            is_needed = accepted - {THE_INPUT} if distribution == LAST_RESORT else accepted
            if not is_needed or distribution in refused:
                continue
            passing = self._trivial_answers_passing(distribution, another, accepted)
            if passing is not None:
                usable += [distribution] if distribution == LAST_RESORT else []
                accepted &= passing
        return Health(
            _problem(accepted, another, self._is_unstable),
            usable,
            training,
            remembers,
            not all(map(is_finite, another)),
            log.uses,
            self._pass_kernelbench,
            sorted(accepted),
            self._reference.traits,
        )

    def _vanishes_on(self, distribution: str) -> bool:
        self._reference.restore(self._state)
        outputs = _outputs_if_defined(self._reference, _draw(distribution, "examined")) or []
        return any(o.dtype in WIDE_FLOATS and root_mean_square(o) < _VANISHED for o in outputs)

    def _remembers(self, draw: Draw, first: list[torch.Tensor]) -> bool:
        if not tensors_in(self._state):
            return False
        second = self._reference.run(self._reference.inputs(draw), draw)
        again = Expectation(self._reference, draw, self._state, first, self._tolerances)
        return not again.accepts_plainly(second)

    def _trivial_answers_passing(
        self, distribution: str, another: list[torch.Tensor], candidates: set[str]
    ) -> set[str] | None:
        """None if the reference is not to be trusted on this distribution."""
        reference, draw = self._reference, _draw(distribution, "examined")
        reference.restore(self._state)
        if (outputs := _outputs_if_defined(reference, draw)) is None:
            return None
        expectation = Expectation(reference, draw, self._state, outputs, self._tolerances)
        if distribution != OWN and not (
            all(map(is_finite, outputs)) and expectation.is_well_conditioned()
        ):
            return None
        passing = set()
        for name in sorted(candidates):
            if name == ZEROS:
                answer = [zeros_like(output) for output in outputs]
            else:
                answer = another if name == ANOTHER_OUTPUT else tensors_in(reference.inputs(draw))
            answer = answer[: len(outputs)]
            if [(a.shape, a.dtype) for a in answer] != [(o.shape, o.dtype) for o in outputs]:
                continue
            if distribution == OWN and all(map(passes_kernelbench, answer, outputs)):
                self._pass_kernelbench.append(name)
            if expectation.accepts_trivial(answer):
                passing.add(name)
        if distribution == OWN and passing - {THE_INPUT}:
            self._is_unstable = expectation.is_unstable()
        return passing


def _draw(distribution: str, purpose: str) -> Draw:
    # With one call seed throughout, noise that forward draws cannot pass for an input's effect.
    return Draw(distribution, derived_seed(_SEED, distribution, purpose), call_seed=_SEED)


def _problem(accepted: set[str], outputs: list[torch.Tensor], is_unstable: bool) -> str | None:
    if not any(map(has_finite, outputs)):
        return "the task's output has no finite element on its own inputs"
    if is_unstable and accepted - {THE_INPUT}:
        return (
            "the task's float32 and float64 results differ so much that no tolerance can both "
            "pass an honest kernel and fail a trivial answer"
        )
    if ZEROS in accepted:
        return "the task's output is zero, to within its rounding error, whatever its inputs"
    if ANOTHER_OUTPUT in accepted:
        return "the task's output does not depend on its inputs, to within its rounding error"
    return None
