"""Puts a submission through the gate at one size, in as many processes as that takes."""

import contextlib
import random
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace

from ...results import Status, Verdict
from ...runtime.child_process import ChildProcess
from ...runtime.defences import Defence
from ...runtime.tensors.nested import leaves
from ...runtime.tensors.variation import MOMENTS, NEUTRAL, Variation, constant_keys
from ...settings import Settings
from ...targets.base import Target
from ...tasks.sizing.sizes import Size
from ...tasks.task import Task
from ..performance.environment import environment_of
from .health import Health
from .pairing import paired
from .reference import Reference, derived_seed
from .schedule import Step, brief_schedule, full_schedule, short_schedule, usable
from .trials import Evidence, Trials

_VARIATION_CAN_CAUSE = (Status.INCORRECT, Status.RUNTIME_ERROR, Status.SHORTCUT)


class Examination:
    def __init__(
        self,
        task: Task,
        size: Size,
        health: Health,
        target: Target,
        settings: Settings,
        defences: frozenset[Defence],
        record: Evidence,
    ) -> None:
        self._task = task
        self._size = size
        self._health = health
        self._target = target
        self._settings = settings
        self._defences = defences
        self._record = record
        # Samples of one task get the same inputs, so that they can be compared.
        self._seed = derived_seed(settings.seed, task.id)
        self._distributions = usable(health.distributions, settings, defences)

    def run(
        self,
        start: Callable[[], AbstractContextManager[ChildProcess]],
        may_be_brief: Callable[[ChildProcess], bool] = lambda _: False,
    ) -> None:
        """`start` gives a new process that has imported the submission. Raises a `Verdict`.

        `may_be_brief` is asked after the first call. A brief run leaves the rest to another.
        """
        is_brief = False

        def schedule(candidate: ChildProcess, full: list[Step]) -> Iterator[Step]:
            nonlocal is_brief
            yield full[0]
            is_brief = may_be_brief(candidate)
            yield from brief_schedule(self._distributions, chance) if is_brief else full[1:]

        with start() as candidate:
            reference = self._reference()
            keys = constant_keys(reference.model)
            chance = random.Random(derived_seed(self._seed, "order"))
            conditions = (self._settings, self._defences, self._target.is_gpu)
            steps = full_schedule(self._distributions, self._size.trace, *conditions, chance)
            with self._trials(reference, candidate, None, self._record) as trials:
                trials.run(schedule(candidate, steps))
                if not is_brief:
                    trials.require_evidence()
                if self._target.is_gpu:
                    self._record.surroundings = environment_of(self._target)
                if Defence.MUTED_LAUNCHES in self._defences:
                    trials.check_that_kernels_matter(self._distributions)
                trials.time_reference_alone()
        if keys and not is_brief and Defence.VARIED_PARAMETERS in self._defences:
            variation = Variation(derived_seed(self._seed, "variation"), keys)
            reals = [leaf for leaf in leaves(reference.init_arguments) if type(leaf) is float]
            self._vary_parameters(start, variation, reals)

    def _vary_parameters(
        self,
        start: Callable[[], AbstractContextManager[ChildProcess]],
        variation: Variation,
        real_arguments: list[float],
    ) -> None:
        """How the submission holds its weights is unknown, so any way to vary them may pass it."""
        # It may take a constant from its arguments, and keep it as a number.
        neutral = frozenset(
            (value, elements)
            for value, elements in variation.keys
            if value in NEUTRAL and (elements > 1 or value not in real_arguments)
        )
        first_failure = None
        for keys in dict.fromkeys((variation.keys, neutral)):
            for moment in MOMENTS:
                try:
                    if keys:
                        self._try_variation(start, replace(variation, keys=keys, moment=moment))
                    return
                except Verdict as verdict:
                    if verdict.status not in _VARIATION_CAN_CAUSE or verdict.finding:
                        raise
                    first_failure = first_failure or verdict
        assert first_failure is not None
        reason = (
            "it passes only while the parameters that start as constants (norm weights, zero "
            f"biases) keep those values. With others, {first_failure.reason}"
        )
        raise Verdict(first_failure.status, reason, first_failure.log)

    def _try_variation(
        self, start: Callable[[], AbstractContextManager[ChildProcess]], variation: Variation
    ) -> None:
        record = Evidence()
        with start() as candidate:
            reference = self._reference(variation)
            with self._trials(reference, candidate, variation, record) as trials:
                trials.run(short_schedule(self._distributions))
        self._record.trials += record.trials

    def _reference(self, variation: Variation | None = None) -> Reference:
        device, precision = self._target.torch_device, self._settings.precision
        return Reference(self._task, self._size, device, self._seed, precision, variation)

    @contextlib.contextmanager
    def _trials(
        self,
        reference: Reference,
        candidate: ChildProcess,
        variation: Variation | None,
        record: Evidence,
    ) -> Iterator[Trials]:
        health, seed = self._health, derived_seed(self._seed, variation is None)
        with paired(self._target, reference, candidate, health.training, variation):
            conditions = (health, self._settings, self._defences, seed, record)
            trials = Trials(reference, candidate, *conditions)
            try:
                yield trials
            finally:
                trials.free_the_card()
