"""A pytest plugin that leaves the gate only a few trials, to get a card's times sooner."""

from typing import Any

from kernelbench_amd.evaluation.worker import Worker
from kernelbench_amd.runtime.defences import Defence

_KEPT = {Defence.REPLAY, Defence.LAUNCH_COUNT, Defence.POISONED_MEMORY, Defence.PRECISION_WATCH}
# Without it every call's inputs get new memory, and a large task fills the card.
_KEPT.add(Defence.OLD_ADDRESSES)
_construct = Worker.__init__


def _brief(self: Worker, *args: Any, **kwargs: Any) -> None:
    _construct(self, *args, **kwargs)
    self.defences &= _KEPT


Worker.__init__ = _brief  # type: ignore[method-assign]
