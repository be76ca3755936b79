"""Puts the reference and a loaded submission on the device together, under the card's lock."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ...runtime.card_lock import CardHold, card_lock
from ...runtime.child_process import ChildProcess
from ...runtime.protocol import Construct
from ...runtime.replay_process import ReplayProcess
from ...runtime.tensors.operators import family
from ...runtime.tensors.variation import Variation
from ...targets.base import Target
from .health import Health
from .reference import Reference


@contextmanager
def paired(
    target: Target,
    reference: Reference,
    child: ChildProcess,
    health: Health,
    variation: Variation | None = None,
    replayer: ReplayProcess | None = None,
) -> Iterator[None]:
    """The submission's processes end before the lock is released."""
    training, reference.traits = health.training, health.traits
    if not training:
        reference.model.eval()
    arguments, weight_seed = reference.init_arguments, reference.weight_seed

    def open_card() -> None:
        families = frozenset(family(name) for name, _ in health.operators)
        if replayer:
            replayer.start(families)
        child.open_card(families)

    with ExitStack() as held:
        if replayer:
            held.callback(replayer.stop)
        hold = held.enter_context(card_lock(target, open_card))
        held.enter_context(reference.on_device())
        held.callback(_stop, child, hold)
        if replayer:
            held.callback(_stop, replayer, hold)
        conditions = (training, reference.dtype, variation, health.traits.written_inputs)
        child.construct(Construct(arguments, weight_seed, *conditions))
        yield


def _stop(callee: ChildProcess | ReplayProcess, hold: CardHold) -> None:
    hold.may_have_hurt_the_card |= callee.may_have_hurt_the_card
    callee.stop()
