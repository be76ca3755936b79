"""Puts the reference and a loaded candidate on the device together, for one turn on the card."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..targets.base import Target
from ..tensors.variation import Variation
from ..timing.lease import lease
from ..worker.candidate import Candidate
from ..worker.protocol import Construct
from .reference import Reference


@contextmanager
def paired(
    target: Target,
    reference: Reference,
    candidate: Candidate,
    training: bool,
    variation: Variation | None = None,
) -> Iterator[None]:
    """The candidate's process ends before the turn does."""
    if not training:
        reference.model.eval()
    arguments, weight_seed = reference.init_arguments, reference.weight_seed
    with lease(target, candidate.open_card) as turn, reference.on_device():
        try:
            candidate.construct(
                Construct(arguments, weight_seed, training, reference.dtype, variation)
            )
            yield
        finally:
            turn.may_have_hurt_the_card = candidate.may_have_hurt_the_card
            candidate.stop()
