"""Tells a card that others have filled from one that is too small for the work."""

import time
from contextlib import suppress

import torch

from ..failures import Cause, Failure
from ..runtime.card_lock import card_lock
from ..tasks.sizing.sizes import CARD_OVERHEAD_BYTES, memory_needed_bytes
from .context import Context

# A library that cannot get its workspace raises an error of its own, or crashes.
_A_FULL_CARD_CAN_CAUSE = Cause.OUT_OF_MEMORY | Cause.ERROR | Cause.BROKEN_TASK | Cause.MACHINE_FAULT
# The driver may free a process's memory a little after it has ended.
_PAUSES_S = (0.1, 0.4, 1.5)


def blame_a_full_card(context: Context, failure: Failure) -> Failure:
    """The submission's processes have ended, so it cannot be what fills the card now."""
    card = context.worker.target
    if not (card.is_gpu and context.workloads and failure.cause in _A_FULL_CARD_CAN_CAUSE):
        return failure
    needed_bytes = memory_needed_bytes(context.workload.size.trace) + CARD_OVERHEAD_BYTES
    is_out_of_memory = failure.cause is Cause.OUT_OF_MEMORY
    if is_out_of_memory:
        needed_bytes += sum(child.device_state.refused_bytes for child in context.children[-1:])
    if needed_bytes > card.memory_bytes:
        return failure
    if is_out_of_memory:
        # That sum leaves out the replay's tensors, which may be as many again, and what the
        # submission holds for itself, which nobody can know in advance.
        needed_bytes = max(2 * needed_bytes, card.memory_bytes // 2)
    # The judges' own contexts are always there.
    enough_bytes = min(needed_bytes, card.memory_bytes - CARD_OVERHEAD_BYTES)
    # After an error of the card, this process cannot ask.
    with suppress(RuntimeError):
        if _free_bytes() < enough_bytes:
            with card_lock(card):
                for pause_s in _PAUSES_S:
                    time.sleep(pause_s)
                    if (free_bytes := _free_bytes()) >= enough_bytes:
                        return failure
            reason = (
                f"the card {card.uuid} has only {free_bytes / 2**30:.1f} of its "
                f"{card.memory_bytes / 2**30:.0f} GiB free while no evaluation runs on it. "
                "End the programs that hold its memory, or use fewer workers or another card, "
                "then add --kb-resume."
            )
            return Failure(Cause.MACHINE_FAULT, reason)
    return failure


def _free_bytes() -> int:
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info()[0]
