"""Makes a call in which each download to pinned memory arrives as late as it may.

No hook sees host code read such memory. So it holds poison until the host has waited for the copy,
and a read that is too early spoils the output. The plan of such a call is of no use.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ..tensors.nested import tensors_in
from ..tensors.number_types import as_bytes_if_fp4
from ..tensors.operators import only_describes, operator_name
from ..tensors.value_trace import has_memory
from .arguments import tensor_in
from .buffers import Buffer
from .pinning import is_pinned, is_pinned_memory
from .precedence import awaited_by_host
from .recording import Done, Recording, is_non_blocking, touches_card
from .steps import Copy, OrderAction, Step, View


@dataclass(frozen=True)
class _Download:
    buffer: Buffer
    memory: torch.Tensor
    values: torch.Tensor


class WithholdingRecording(Recording):
    """Whatever might be a wait, or the device's own use of the memory, delivers the values."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._withheld: dict[int, _Download] = {}
        """By the index of its step."""
        self._may_be_hosts: set[int] = set()
        """On the cpu target, the addresses of what a card might have had on the host."""

    def end(self, outputs: list[torch.Tensor]) -> None:
        self._deliver(self._withheld)
        super().end(outputs)

    def order(self, action: OrderAction, event: int = 0, stream: int = 0) -> Done:
        done = super().order(action, event, stream)
        if action not in ("signal", "wait"):
            self._deliver(awaited_by_host(self.plan, self._withheld))
        return done

    def add(self, step: Step, written: list[Buffer], read: Sequence[Buffer] = ()) -> Done:
        self._deliver_to({buffer.allocation.address for buffer in (*written, *read)})
        if self._device == "cpu" and isinstance(step, Copy):
            target = written[0].allocation
            if target.storage and not is_pinned_memory(target):
                self._note_possible_transfer(target.address)
        return super().add(step, written, read)

    def operator(
        self, func: Any, args: Any, kwargs: dict[str, Any], stream: int, run: Callable[[], Any]
    ) -> Any:
        tensors, is_emulated = tensors_in([args, kwargs]), self._device == "cpu"
        if only_describes(func) or not all(map(has_memory, tensors)):
            return super().operator(func, args, kwargs, stream, run)
        if not all(map(is_pinned, tensors)) or touches_card(tensors, kwargs):
            self._deliver_to(set(map(self._address_of, tensors)))
        is_from_host = all(
            is_pinned(tensor) or self._address_of(tensor) in self._may_be_hosts
            for tensor in tensors
            if self.buffers.is_from_inputs(tensor)
        )
        is_copy = operator_name(func) == "copy"
        if is_emulated and is_copy and not is_non_blocking(args, kwargs):
            self._note_possible_transfer(self._address_of(args[0]))
        result = super().operator(func, args, kwargs, stream, run)
        if is_emulated and is_copy and self._address_of(args[1]) in self._may_be_hosts:
            self._deliver_to({self._address_of(result)})
        if is_emulated and is_from_host:
            self._may_be_hosts |= {self._address_of(t) for t in tensors_in(result) if has_memory(t)}
        return result

    def _note_possible_transfer(self, address: int) -> None:
        self._may_be_hosts.add(address)
        self._deliver(self._withheld)

    def _address_of(self, tensor: torch.Tensor) -> int:
        """That of its allocation, of which a tensor from `from_blob` may be a piece."""
        address = tensor.untyped_storage().data_ptr()
        whole = None if tensor.is_cuda else self._allocations.holding(address)
        return whole.address if whole else address

    def _note_download(self, buffer: Buffer, view: View) -> None:
        self._wait_for_card()
        memory = tensor_in(self.buffers.memory_of(buffer.allocation).untyped_storage(), view)
        values = memory.clone()
        self._withheld[len(self.plan.steps) - 1] = _Download(buffer, memory, values)
        memory = as_bytes_if_fp4(memory)
        if memory.dtype == torch.bool:
            memory.logical_not_()
        else:
            memory.fill_(math.nan if memory.is_floating_point() else -1)
        self._wait_for_card()
        self.buffers.look_at(buffer)

    def _deliver_to(self, addresses: Collection[int]) -> None:
        withheld = self._withheld.items()
        self._deliver([i for i, each in withheld if each.buffer.allocation.address in addresses])

    def _deliver(self, indices: Collection[int]) -> None:
        for download in map(self._withheld.pop, sorted(indices)):
            if not download.buffer.allocation.is_freed:
                download.memory.copy_(download.values)
                self._wait_for_card()
                self.buffers.look_at(download.buffer)

    def _wait_for_card(self) -> None:
        if self._device == "cuda":
            torch._C._cuda_synchronize()
