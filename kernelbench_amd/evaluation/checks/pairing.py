"""Puts the reference and a loaded submission on the device together, under the card's lock."""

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
    child: ChildProcess,
    training: bool,
    variation: Variation | None = None,
) -> Iterator[None]:
    """The submission's process ends before the lock is released."""
    if not training:
        reference.model.eval()
    arguments, weight_seed = reference.init_arguments, reference.weight_seed
    with card_lock(target, child.open_card) as hold, reference.on_device():
        try:
            child.construct(Construct(arguments, weight_seed, training, reference.dtype, variation))
            yield
        finally:
            hold.may_have_hurt_the_card = child.may_have_hurt_the_card
            child.stop()
