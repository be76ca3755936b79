"""Finds the allocation that an address lies in, among all that this process has."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from ..tensors.value_trace import has_memory
from .driver import Driver

# No allocation of a card's or of the emulator's is lower, and most sizes are.
_LOWEST_ADDRESS = 1 << 32
_FEWEST_TO_SWEEP = 4096


@dataclass(frozen=True)
class Allocation:
    address: int
    byte_count: int
    storage: StorageWeakRef | None = None
    dtype: torch.dtype | None = None
    is_on_host: bool = False
    """Never on the cpu target, where the host is the device."""
    variable: tuple[str, str] | None = None

    @property
    def is_freed(self) -> bool:
        return self.storage is not None and bool(self.storage.expired())  # type: ignore[no-untyped-call]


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

    def of_tensor(self, tensor: torch.Tensor) -> Allocation:
        storage = tensor.untyped_storage()
        is_on_host = storage.device.type != self._device
        reference = StorageWeakRef(storage)  # type: ignore[no-untyped-call]
        return Allocation(storage.data_ptr(), storage.nbytes(), reference, tensor.dtype, is_on_host)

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
        known: Allocation | None = self._known.holding(address)
        if known and not known.is_freed:
            return known
        if address < _LOWEST_ADDRESS or self._driver is None:
            return None
        found = self._driver.allocation_at(address)
        if found and self._device == "cuda":
            found = _block_in(found, address)
        return Allocation(*found) if found else None


def _block_in(allocation: tuple[int, int], address: int) -> tuple[int, int] | None:
    """torch cuts its tensors from larger allocations."""
    for segment in torch.cuda.memory_snapshot():  # type: ignore[no-untyped-call]
        if 0 <= address - segment["address"] < segment["total_size"]:
            start = segment["address"]
            for block in segment["blocks"]:
                if address < start + block["size"]:
                    return start, block["size"]
                start += block["size"]
    return allocation
