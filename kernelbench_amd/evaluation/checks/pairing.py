"""Puts the reference and a loaded candidate on the device together, for one turn on the card."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...runtime.card_lock import card_lock
from ...runtime.child_process import ChildProcess
from ...runtime.protocol import Construct
from ...runtime.tensors.variation import Variation
from ...targets.base import Target
from .reference import Reference


@contextmanager
def paired(
    target: Target,
    reference: Reference,
    candidate: ChildProcess,
    training: bool,
    variation: Variation | None = None,
) -> Iterator[None]:
    """The candidate's process ends before the turn does."""
    if not training:
        reference.model.eval()
    arguments, weight_seed = reference.init_arguments, reference.weight_seed
    with card_lock(target, candidate.open_card) as turn, reference.on_device():
        try:
            candidate.construct(
                Construct(arguments, weight_seed, training, reference.dtype, variation)
            )
            yield
        finally:
            turn.may_have_hurt_the_card = candidate.may_have_hurt_the_card
            candidate.stop()
