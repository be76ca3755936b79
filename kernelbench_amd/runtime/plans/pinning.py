"""Which of the host's memory is pinned. The host does not wait for a copy to such memory."""

from weakref import WeakSet

import torch

from ..tensors.addresses import bytes_at, unobserved
from ..tensors.value_trace import has_memory
from .allocations import Allocation

from_runtime: set[int] = set()
"""What `hipHostMalloc` and its like have given out."""
SOME_TENSORS = 0
"""Among those if, on the cpu target, C++ has pinned tensors. It cannot say which."""
_emulated: WeakSet[torch.UntypedStorage] = WeakSet()


def pin(tensor: torch.Tensor) -> torch.Tensor:
    """On the cpu target, where torch itself cannot."""
    with unobserved():
        if has_memory(tensor):
            _emulated.add(tensor.untyped_storage())
    return tensor


def unpin(address: int) -> None:
    """On the cpu target a move to the device gives the same memory, which then stands for both."""
    _emulated.difference_update([s for s in _emulated if 0 <= address - s.data_ptr() < s.nbytes()])


def is_pinned(tensor: torch.Tensor) -> bool:
    with unobserved():
        # A tensor inside vmap has no storage.
        if not (has_memory(tensor) and torch._C._has_storage(tensor)) or tensor.is_cuda:
            return False
        return tensor.untyped_storage() in _emulated if _emulated else tensor.is_pinned()


def is_pinned_memory(allocation: Allocation) -> bool:
    if allocation.is_on_host:
        return bytes_at(allocation.address, allocation.byte_count, "cpu").is_pinned()
    return allocation.address in from_runtime or any(
        storage.data_ptr() == allocation.address for storage in _emulated
    )
