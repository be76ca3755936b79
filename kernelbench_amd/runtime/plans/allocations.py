"""Finds the allocation that an address lies in, among all that this process has."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from ..regions import is_in_device_region
from ..tensors.addresses import LOWEST_ADDRESS
from ..tensors.nested import tensors_in
from ..tensors.value_trace import has_memory
from .driver import Driver

_FEWEST_TO_SWEEP = 4096
# A pointer may lie this far outside its buffer, as `x - padding` or `x + n` does.
NEARBY_BYTES = 4096
_GAP_BYTES = 2 * NEARBY_BYTES
# To give a tensor a gap takes twice its memory for a while.
_MOST_MOVED_BYTES = 256 << 20


@dataclass(frozen=True)
class Allocation:
    address: int
    byte_count: int
    storage: StorageWeakRef | None = None
    dtype: torch.dtype | None = None
    is_on_host: bool = False
    """Never on the cpu target, where the host is the device."""
    variable: tuple[str, str] | None = None
    is_guess: bool = False
    """It is a block of torch's pool that is free, or whose start the address is not."""

    @property
    def is_freed(self) -> bool:
        return self.storage is not None and bool(self.storage.expired())  # type: ignore[no-untyped-call]

    def bytes_away_from(self, address: int) -> int:
        return max(self.address - address, address - self.address - self.byte_count)


class AddressMap(dict[int, Any]):
    """By their first addresses, things that have a `byte_count`."""

    def __init__(self) -> None:
        self._starts: list[int] = []

    def put(self, address: int, thing: Any) -> None:
        """It takes the place of all that it overlaps."""
        starts, end = self._starts, address + thing.byte_count
        first = last = bisect_right(starts, address)
        if first and starts[first - 1] + self[starts[first - 1]].byte_count > address:
            first -= 1
        while last < len(starts) and starts[last] < end:
            last += 1
        for start in starts[first:last]:
            del self[start]
        starts[first:last] = [address]
        self[address] = thing

    def remove(self, address: int) -> None:
        if self.pop(address, None):
            self._starts.remove(address)

    def holding(self, address: int) -> Any:
        index = bisect_right(self._starts, address)
        start = self._starts[index - 1] if index else None
        return self[start] if start and address < start + self[start].byte_count else None

    def beside(self, address: int) -> list[Any]:
        index = bisect_right(self._starts, address)
        return [self[start] for start in self._starts[max(index - 1, 0) : index + 1]]


class Allocations:
    def __init__(self, device: str, driver: Driver | None) -> None:
        self._device = device
        self._driver = driver
        self._known = AddressMap()
        self._next_sweep = _FEWEST_TO_SWEEP
        self._bytes_with_gap: WeakKeyDictionary[torch.UntypedStorage, int] = WeakKeyDictionary()

    def of_tensor(self, tensor: torch.Tensor) -> Allocation:
        storage = tensor.untyped_storage()
        is_on_host = storage.device.type != self._device
        reference = StorageWeakRef(storage)  # type: ignore[no-untyped-call]
        byte_count = storage.nbytes()
        byte_count -= _GAP_BYTES if self._bytes_with_gap.get(storage) == byte_count else 0
        return Allocation(storage.data_ptr(), byte_count, reference, tensor.dtype, is_on_host)

    def leave_gaps_after(self, made: Any, given: Any, whatever_their_size: bool) -> None:
        """On a card torch packs its tensors, so that the end of one is the start of the next.

        This moves each tensor in `made`, unless it shares its memory with one in `given`.
        """
        if self._driver is None or self._device != "cuda":
            return
        for storage in _storages_on_card(made) - _storages_on_card(given):
            is_worth_it = whatever_their_size or storage.nbytes() <= _MOST_MOVED_BYTES
            if is_worth_it and storage.resizable() and storage not in self._bytes_with_gap:
                storage.resize_(storage.nbytes() + _GAP_BYTES)
                self._bytes_with_gap[storage] = storage.nbytes()
                self._driver.synchronize()  # No other stream would wait for the move.

    def bytes_before_gap(self, tensor: torch.Tensor) -> int | None:
        """Only for a row of bytes that takes in all of its storage, and a gap with it."""
        if not has_memory(tensor) or tensor.dtype != torch.uint8:
            return None
        whole = self._bytes_with_gap.get(tensor.untyped_storage())
        is_whole = whole and (tensor.shape, tensor.stride()) == ((whole,), (1,))
        return self.of_tensor(tensor).byte_count if is_whole else None

    def remember(self, tensor: torch.Tensor) -> None:
        """Only so is the extent known of memory that torch borrows, as from NumPy."""
        if has_memory(tensor) and (found := self.of_tensor(tensor)).byte_count:
            known = self._known.holding(found.address)
            if known is None or known.is_freed or known.byte_count < found.byte_count:
                self.add(found)

    def add(self, allocation: Allocation) -> None:
        self._known.put(allocation.address, allocation)
        if len(self._known) > self._next_sweep:
            for freed in [known for known in self._known.values() if known.is_freed]:
                self._known.remove(freed.address)
            self._next_sweep = max(2 * len(self._known), _FEWEST_TO_SWEEP)

    def holding(self, address: int) -> Allocation | None:
        # No kernel is given the judge's own memory. That can be mapped so low that two ints in a
        # struct, such as the reciprocal of 7 and a shift of 3, spell an address in it.
        if is_in_device_region(address):
            return None
        known: Allocation | None = self._known.holding(address)
        if known and not known.is_freed:
            return known
        if address < LOWEST_ADDRESS or self._driver is None:
            return None
        found = self._driver.allocation_at(address)
        block = _block_at(address) if found and self._device == "cuda" else None
        return block or (Allocation(*found) if found else None)

    def beside(self, address: int) -> list[Allocation]:
        return [known for known in self._known.beside(address) if not known.is_freed]


def _storages_on_card(nested: Any) -> set[torch.UntypedStorage]:
    on_card = (t for t in tensors_in(nested) if t.is_cuda and has_memory(t) and t.numel())
    return {tensor.untyped_storage() for tensor in on_card}


def _block_at(address: int) -> Allocation | None:
    """torch cuts its tensors from larger allocations."""
    for segment in torch.cuda.memory_snapshot():  # type: ignore[no-untyped-call]
        if 0 <= address - segment["address"] < segment["total_size"]:
            start = segment["address"]
            for block in segment["blocks"]:
                if address < start + block["size"]:
                    is_guess = address != start or block["state"] != "active_allocated"
                    return Allocation(start, block["size"], is_guess=is_guess)
                start += block["size"]
    return None
