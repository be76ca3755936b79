"""Puts the reference and a loaded submission on the device together, under the card's lock."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ...runtime.card_lock import CardHold, card_lock
from ...runtime.card_warm_up import warm_up_worker
from ...runtime.child_process import ChildProcess
from ...runtime.gradient_protocol import Differentiate
from ...runtime.protocol import Construct
from ...runtime.replay_process import ReplayProcess
from ...runtime.tensors.autograd_tasks import autograd_inside
from ...runtime.tensors.operators import family
from ...runtime.tensors.variation import Variation
from ...targets.base import Target
from .health import Health
from .parameter_roles import differentiation_of, sort_out_twins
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
    prepare(reference, health)

    def open_card() -> None:
        families = frozenset(family(name) for name, _ in health.operators)
        if replayer:
            replayer.start(families)
        child.open_card(families)
        warm_up_worker(families)

    with ExitStack() as held:
        if replayer:
            held.callback(replayer.stop)
        hold = held.enter_context(card_lock(target, open_card))
        held.enter_context(reference.on_device())
        held.callback(_stop, child, hold)
        if replayer:
            held.callback(_stop, replayer, hold)
        construct(reference, child, health, variation)
        yield


def prepare(reference: Reference, health: Health) -> None:
    reference.traits = health.traits
    if not health.training:
        reference.model.eval()


def construct(
    reference: Reference, child: ChildProcess, health: Health, variation: Variation | None = None
) -> None:
    """Has the child build the counterpart of the reference, which is on its device."""
    request = construction_of(reference, health, variation, differentiation_of(reference))
    child.construct(request)
    # The calls that this takes would move the state of the two sides apart.
    if request.differentiate and not health.remembers:
        sort_out_twins(reference, child, request.differentiate)


def construction_of(
    reference: Reference,
    health: Health,
    variation: Variation | None,
    differentiate: Differentiate | None,
) -> Construct:
    given = (reference.init_arguments, reference.weight_seed, health.training, reference.dtype)
    inside = autograd_inside(reference.model)
    return Construct(*given, variation, health.traits.written_inputs, differentiate, inside)


def _stop(callee: ChildProcess | ReplayProcess, hold: CardHold) -> None:
    hold.may_have_hurt_the_card |= callee.may_have_hurt_the_card
    callee.stop()
