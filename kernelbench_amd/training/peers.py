"""The processes of one training run, of which there may be only one."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, TypeVar

import torch.distributed

_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")
# Judging has time-outs of its own, and the launcher ends them all if one dies.
_PATIENCE = timedelta(days=1)


class Peers:
    """Each must make the same calls, and each gets the same answers."""

    def __init__(self) -> None:
        self.rank, self.count, self._group = 0, 1, None
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            self.rank = torch.distributed.get_rank()
            self.count = torch.distributed.get_world_size()
            # NCCL waits in a kernel, which would be on the card while submissions are timed.
            self._group = torch.distributed.new_group(backend="gloo", timeout=_PATIENCE)

    def joined(self, own: Sequence[_Item]) -> list[_Item]:
        """In the order of their ranks."""
        if self.count == 1:
            return list(own)
        parts: list[Any] = [None] * self.count
        torch.distributed.all_gather_object(parts, own, self._group)
        return [item for part in parts for item in part]

    def by_the_first(self, work: Callable[[], Sequence[_Outcome]]) -> list[_Outcome]:
        return self.joined(work() if self.rank == 0 else [])

    def shared_out(
        self, work: Callable[[Sequence[_Item]], Sequence[_Outcome]], items: Sequence[_Item]
    ) -> list[_Outcome]:
        """`work` gives an outcome for each item."""
        start, stop = (len(items) * rank // self.count for rank in (self.rank, self.rank + 1))
        # One with no share works anyway, since a sharded model needs every process to take part.
        return self.joined(work(items[start:stop] or items[:1])[: stop - start])
