"""In lockstep: what the submission's host code may know of values that depend on hidden inputs.

It is too little to compute an answer from, and enough to choose a path or to finish a sum.
"""

from collections.abc import Collection
from typing import Any

import torch

from ..plans.arguments import encoded
from ..plans.loaded_plan import LoadedPlan, buffers_of
from ..plans.playback import Playback
from ..plans.steps import (
    CannotReplay,
    Copy,
    Fill,
    Interpret,
    KernelLaunch,
    OperatorCall,
    Read,
    Step,
)
from ..tensors.addresses import bytes_in
from ..tensors.nested import leaves, tensors_in
from ..tensors.value_trace import ValueTrace

_NUMBER_BYTES = 4
# An array of partial results may be mostly unused.
_MOST_SPARSE_BYTES = 64 << 10


class Disclosure:
    def __init__(
        self,
        loaded: LoadedPlan,
        playback: Playback,
        trace: ValueTrace,
        hidden: Collection[int],
        budget_bytes: int,
    ) -> None:
        self._loaded = loaded
        self._playback = playback
        self._trace = trace
        self._hidden = hidden
        self._from_inputs = set(hidden)
        self._budget_bytes = budget_bytes
        # Host code can also read memory without asking, as through `.numpy()` on the cpu target. So
        # it is shown small results anyway, from a second budget.
        self._asked_bytes = self._shown_bytes = 0
        self._shown: dict[int, torch.Tensor] = {}
        """By buffer, what host code knows it to hold."""

    def before(self, step: Step) -> None:
        """A launch may write any of its buffers, and most of them it leaves as they are."""
        if isinstance(step, KernelLaunch | Interpret):
            for buffer in {*buffers_of(step), *self._loaded.in_tables} - self._from_inputs:
                data = bytes_in(self._playback.buffers[buffer])
                if len(data) <= max(self._budget_bytes, _MOST_SPARSE_BYTES):
                    self._shown[buffer] = data.clone()

    def after(self, step: Step, result: Any) -> dict[str, Any]:
        """The fields of `Told`."""
        used = set(buffers_of(step))
        if isinstance(step, KernelLaunch | Interpret):
            used |= self._loaded.in_tables
        if not used & self._from_inputs:
            return {"result": None, "buffers": {}}
        told, written = None, used
        match step:
            case Read():
                told, written = self._read(step, result), set()
            case OperatorCall():
                told, written = self._of_operator(result, used)
            case Copy() | Fill():
                written = {step.to.buffer}
        self._from_inputs |= written
        shown = {str(b): _hexadecimal(self._shown[b]) for b in sorted(written) if self._shows(b)}
        return {"result": told, "buffers": shown}

    def _of_operator(self, result: Any, used: set[int]) -> tuple[Any, set[int]]:
        playback, tensors = self._playback, tensors_in(result)
        if numbers := len(leaves(result)) - len(tensors):
            self._charge(numbers * _NUMBER_BYTES)
            self._tell([playback.whole(buffer) for buffer in used])
        written = {playback.view_of(tensor).buffer for tensor in tensors}
        places = {
            buffer: (playback.buffers[buffer].nbytes(), playback.buffers[buffer].device.type)
            for buffer in written
        }
        return [encoded(result, playback.view_of), places], written if leaves(result) else used

    def _read(self, step: Read, rows: torch.Tensor) -> str:
        data = rows.flatten().view(torch.uint8)
        self._charge(self._cost_bytes(data))
        self._tell([self._playback.whole(step.source.buffer)])
        return _hexadecimal(data)

    def _shows(self, buffer: int) -> bool:
        data = bytes_in(self._playback.buffers[buffer])
        before = self._shown.get(buffer)
        if buffer in self._hidden or (before is not None and torch.equal(before, data)):
            return False
        if self._shown_bytes + (cost_bytes := self._cost_bytes(data)) > self._budget_bytes:
            return False
        self._shown_bytes += cost_bytes
        self._shown[buffer] = data.clone()
        self._tell([self._playback.whole(buffer)])
        return True

    def _charge(self, byte_count: int) -> None:
        self._asked_bytes += byte_count
        if self._asked_bytes > self._budget_bytes:
            raise CannotReplay(f"its host code reads back over {self._budget_bytes:,} bytes")

    def _cost_bytes(self, data: torch.Tensor) -> int:
        if not _NUMBER_BYTES < len(data) <= _MOST_SPARSE_BYTES or len(data) % _NUMBER_BYTES:
            return len(data)
        words = data.clone().view(torch.int32)
        return _NUMBER_BYTES * (1 + int((words != words.median()).sum()))

    def _tell(self, tensors: list[torch.Tensor]) -> None:
        self._trace.known_to_host += map(self._trace.value_of, tensors)


def _hexadecimal(data: torch.Tensor) -> str:
    return data.cpu().numpy().tobytes().hex()
