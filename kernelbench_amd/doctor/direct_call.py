"""Loads or calls a submission with no gate, which needs the card to run the reference first."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from ..evaluation.worker import Worker
from ..failures import Failure
from ..runtime.card_lock import card_lock
from ..runtime.child_process import ChildProcess
from ..runtime.defences import Defence
from ..runtime.protocol import Construct
from ..submissions.submission import Submission
from ..tasks.sizing.sizes import Size


@dataclass(frozen=True)
class DirectAnswer:
    output: torch.Tensor
    """On the host."""
    notes: list[tuple[str, str]]
    """The findings that a row would have."""


@contextmanager
def started(worker: Worker, submission: Submission, size: Size) -> Iterator[ChildProcess]:
    """It is confined as ever. Only the search for cheats is off."""
    with worker.variant(worker.settings, list(Defence)).start_child(submission, size) as child:
        yield child


def load(child: ChildProcess) -> None:
    try:
        child.load({}, [])
    except Failure as failure:
        raise child.failed_build or failure from None


def call_once(
    worker: Worker, submission: Submission, size: Size, inputs: list[torch.Tensor]
) -> DirectAnswer:
    """Its output has to have the shape and type of its last input."""
    worker = worker.on_card()
    with started(worker, submission, size) as child:
        load(child)
        if worker.target.is_gpu:
            child.open_card(frozenset())
        with card_lock(worker.target) as hold:
            try:
                child.construct(Construct([], 0, False, None, None))
                given = [tensor.to(worker.target.torch_device) for tensor in inputs]
                (output,) = child.call(given, given[-1:], 0, "plain").outputs
                # Zeros, since a copy that does nothing would leave what the memory last held.
                on_host = torch.zeros_like(inputs[-1]).copy_(output)
                return DirectAnswer(on_host, list(child.notes))
            finally:
                hold.may_have_hurt_the_card |= child.may_have_hurt_the_card
                child.stop()
