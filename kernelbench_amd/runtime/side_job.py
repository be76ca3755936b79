"""A job that a copy of this process does on another core, while this one goes on.

A thread would not do, as both seed torch's one generator.
"""

from collections.abc import Callable
from functools import partial
from typing import Generic, TypeVar

import torch

from .forker import Forker
from .sandbox.channel import Channel

_T = TypeVar("_T")


class SideJob(Generic[_T]):
    def __init__(self, job: Callable[[], _T]) -> None:
        """No card may be open. What `job` gives is pickled."""
        self._forker = Forker(partial(_main, job))
        self._channel = self._forker.start()

    def outcome(self) -> _T | None:
        """None if the copy has died, and the job is still to do."""
        try:
            found: _T = self._channel.receive_request()[0]
        except EOFError:
            return None
        return found

    def close(self) -> None:
        self._channel.connection.close()
        self._forker.close()


def _main(job: Callable[[], object], channel: Channel) -> None:
    torch.set_num_threads(1)  # A pool of threads does not survive a fork.
    channel.send_request(job())
