"""Numbers the memory that a call uses, and takes a copy of whatever no step has written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy
import torch

from ..tensors.addresses import ADDRESS_LIMIT, LOWEST_ADDRESS, MOST_TABLE_BYTES, bytes_at
from .allocations import NEARBY_BYTES, AddressMap, Allocation, Allocations
from .arguments import name_of, view_at
from .steps import Allocate, Keep, Pointer, Step, View

# Host code writes small buffers, and new ones. To watch the others too would double the work.
_SMALL_BYTES = 64 << 10
# Any further, and a 64-bit number would too often be taken for an address.
_FARTHEST_BYTES = 64 << 20
_MOST_TABLE_POINTERS = 1 << 16
# A word in a table is looked up only if its bits above these are near those of a known address.
_NEIGHBOURHOOD_BITS, _NEIGHBOURHOODS = 36, 16


@dataclass(eq=False)
class Buffer:
    number: int
    allocation: Allocation
    is_kept: bool = False
    is_from_inputs: bool = False
    """Whether the inputs may have had a part in what it holds."""
    is_outdated: bool = False
    last_seen: torch.Tensor | None = None
    """What the latest step left in it, if host code could change that unseen."""

    @property
    def byte_count(self) -> int:
        return self.allocation.byte_count


class Buffers:
    def __init__(self, device: str, allocations: Allocations, steps: list[Step]) -> None:
        """It adds the steps that bring buffers into being to `steps`."""
        self.data: list[torch.Tensor] = []
        self.count = 0
        self.made_by_host: set[int] = set()
        """The addresses of tensors that host code has made from its own values, in this call."""
        self.in_tables: dict[Buffer, None] = {}
        """Any later launch may reach these, through a pointer in memory."""
        self.is_catching_up = False
        """Set for a call that has run already, whose writes would be taken for the host's."""
        self._device = device
        self._allocations = allocations
        self._steps = steps
        self._inputs: list[Buffer] = []
        self._by_address = AddressMap()
        self._by_storage: dict[int, Buffer] = {}

    def add_input(self, tensor: torch.Tensor, is_secret: bool) -> Buffer:
        buffer = self._new(self._allocations.of_tensor(tensor))
        buffer.is_kept, buffer.is_from_inputs = True, is_secret
        self._inputs.append(buffer)
        return buffer

    def add_allocated(self, tensor: torch.Tensor) -> Buffer:
        buffer = self._new(self._allocations.of_tensor(tensor))
        details = (name_of(tensor.dtype), buffer.allocation.is_on_host)
        self._steps.append(Allocate(buffer.number, buffer.byte_count, *details))
        self.look_at(buffer)
        return buffer

    def add_result(self, tensor: torch.Tensor, operands: list[Buffer]) -> Buffer:
        """An operator may have moved an operand's memory, to make it larger."""
        allocation = self._allocations.of_tensor(tensor)
        known = self._known(allocation)
        if known is None or known not in operands:
            return self._new(allocation)
        if known.allocation.storage and known.allocation.storage == allocation.storage:
            self._place(known, allocation)
        return known

    def add_host_data(self, data: torch.Tensor) -> int:
        pointers = self._table(data)
        details = (pointers, None, False, False, None)
        self._steps.append(Keep(self.count, len(data), len(self.data), *details))
        self.data.append(data)
        self.count += 1
        return self.count - 1

    def of_tensor(self, tensor: torch.Tensor) -> Buffer:
        allocation = self._allocations.of_tensor(tensor)
        if (known := self._known(allocation)) is None:
            # It may be a piece of a larger allocation, as a tensor from `from_blob` is.
            whole = self._allocations.holding(allocation.address)
            is_piece = whole and not tensor.untyped_storage().resizable()
            return self._keep(whole if whole and is_piece else allocation)
        return self._current(known)

    def is_from_inputs(self, tensor: torch.Tensor) -> bool:
        known = self._known(self._allocations.of_tensor(tensor))
        return known is not None and known.is_from_inputs

    def view_of(self, tensor: torch.Tensor, buffer: Buffer) -> View:
        start = tensor.untyped_storage().data_ptr() - buffer.allocation.address
        offset = start // tensor.element_size() + int(tensor.storage_offset())
        return view_at(buffer.number, tensor, offset)

    def used_at(self, address: int) -> Buffer | None:
        """Only one that this call has used already, so that to ask adds no step."""
        known: Buffer | None = self._by_address.holding(address)
        return known if known and not known.allocation.is_freed else None

    def holding(self, address: int, may_be_near: bool = False) -> Buffer | None:
        known: Buffer | None = self._by_address.holding(address)
        if known and not known.allocation.is_freed:
            return self._current(known)
        allocation = self._allocations.holding(address)
        if allocation and not allocation.is_guess:
            return self._keep(allocation)
        # A temporary's memory still holds its values just after it is freed.
        likely = known or (self._near(address) if may_be_near else None)
        return likely or (self._keep(allocation) if allocation else None)

    def pointers_in(self, data: bytes) -> list[tuple[Pointer, Buffer]]:
        """At any offset, as a struct may be packed."""
        found, position = [], 0
        while position + 8 <= len(data):
            address = int.from_bytes(data[position : position + 8], "little")
            is_likely = 0 < address < ADDRESS_LIMIT and (position % 8 == 0 or address >> 32)
            if is_likely and (buffer := self.holding(address, may_be_near=True)):
                offset_bytes = address - buffer.allocation.address
                found.append((Pointer(position, buffer.number, offset_bytes), buffer))
                position += 7
            position += 1
        return found

    def pointers_in_arguments(
        self, arguments: Sequence[bytes]
    ) -> list[list[tuple[Pointer, Buffer]]]:
        """One that is far outside every buffer, as `x - row_length` can be, is taken to belong to
        the nearest that no other argument points to. In a struct it could be stale padding.
        """
        found = list(map(self.pointers_in, arguments))
        for data, pointers in zip(arguments, found, strict=True):
            address = int.from_bytes(data, "little")
            if len(data) == 8 and not pointers and LOWEST_ADDRESS <= address < ADDRESS_LIMIT:
                taken = {buffer for others in found for _, buffer in others}
                rest = [b.allocation for b in self._by_address.values() if b not in taken]
                live = [allocation for allocation in rest if not allocation.is_freed]
                if buffer := self._nearest(live, address, _FARTHEST_BYTES):
                    offset_bytes = address - buffer.allocation.address
                    pointers.append((Pointer(0, buffer.number, offset_bytes), buffer))
        return found

    def variable(self, allocation: Allocation, as_loaded: torch.Tensor) -> Buffer:
        if known := self._by_address.get(allocation.address):
            return self._current(known)
        return self._keep(allocation, unless_equal_to=as_loaded)

    def forget(self, address: int) -> None:
        self._by_address.remove(address)

    def outdate_all(self) -> None:
        for buffer in self._by_address.values():
            buffer.is_outdated = buffer not in self._inputs

    def look_at(self, buffer: Buffer) -> None:
        """Call it once a step has used the buffer."""
        allocation = buffer.allocation
        # On a card, memory that is not a tensor's may be pinned or managed.
        is_in_reach = self._device == "cpu" or allocation.is_on_host or not allocation.storage
        is_in_reach &= not allocation.variable
        is_new = not (buffer.is_kept or buffer.is_from_inputs)
        is_watched = is_in_reach and (is_new or buffer.byte_count <= _SMALL_BYTES)
        can_look = is_watched and buffer not in self._inputs and not allocation.is_freed
        buffer.last_seen = self._copy_of(allocation) if can_look else None

    def look_at_all(self) -> None:
        for buffer in self._by_address.values():
            if buffer.last_seen is not None:
                self.look_at(buffer)

    def memory_of(self, allocation: Allocation) -> torch.Tensor:
        device = "cpu" if allocation.is_on_host else self._device
        return bytes_at(allocation.address, allocation.byte_count, device)

    def _known(self, allocation: Allocation) -> Buffer | None:
        assert allocation.storage is not None
        known = self._by_storage.get(allocation.storage.cdata)
        if known and known.allocation.address == allocation.address:
            return known
        if known and not known.byte_count:
            return known  # It is an empty `out`, which the operator has just given memory.
        around: Buffer | None = self._by_address.holding(allocation.address)
        if around and not around.allocation.is_freed and allocation.byte_count:
            end = around.allocation.address + around.byte_count
            return around if allocation.address + allocation.byte_count <= end else known
        return known

    def _current(self, buffer: Buffer) -> Buffer:
        """What host code or a library has written over is a new buffer."""
        if buffer.allocation.is_freed:
            return buffer
        seen = None if self.is_catching_up else buffer.last_seen
        is_changed = seen is not None and not torch.equal(seen, self._copy_of(buffer.allocation))
        if buffer.is_outdated or is_changed:
            return self._keep(buffer.allocation, is_renewed=True)
        return buffer

    def _near(self, address: int) -> Buffer | None:
        used = [buffer.allocation for buffer in self._by_address.beside(address)]
        return self._nearest([*used, *self._allocations.beside(address)], address, NEARBY_BYTES)

    def _nearest(self, among: list[Allocation], address: int, within_bytes: int) -> Buffer | None:
        nearest = min(among, key=lambda other: other.bytes_away_from(address), default=None)
        is_near = nearest is not None and nearest.bytes_away_from(address) <= within_bytes
        return self.holding(nearest.address) if nearest and is_near else None

    def _keep(
        self,
        allocation: Allocation,
        is_renewed: bool = False,
        unless_equal_to: torch.Tensor | None = None,
    ) -> Buffer:
        buffer, data = self._new(allocation), self._copy_of(allocation)
        buffer.is_kept, dtype = True, allocation.dtype
        number, pointers = None, []
        if unless_equal_to is None or not torch.equal(data, unless_equal_to):
            pointers = [] if dtype and dtype.is_floating_point else self._table(data)
            number = len(self.data)
            self.data.append(data)
        is_renewed |= allocation.address in self.made_by_host
        details = (
            name_of(dtype) if dtype else None,
            allocation.is_on_host,
            is_renewed,
            allocation.variable,
        )
        self._steps.append(Keep(buffer.number, buffer.byte_count, number, pointers, *details))
        self.look_at(buffer)
        return buffer

    def _table(self, data: torch.Tensor) -> list[Pointer]:
        """The pointers in memory, as in the array of addresses that a batched kernel takes."""
        if not 8 <= len(data) <= MOST_TABLE_BYTES:
            return []
        anchors = {
            address >> _NEIGHBOURHOOD_BITS for address in (*self._by_address, data.data_ptr())
        }
        content = data.cpu().numpy().tobytes()
        pointers = []
        for shift in range(8 if len(data) <= _SMALL_BYTES else 1):
            words = numpy.frombuffer(content, numpy.int64, (len(content) - shift) // 8, shift)
            for index, word in _likely_addresses(words, anchors):
                for pointer, buffer in self.pointers_in(word.to_bytes(8, "little")):
                    pointers.append(replace(pointer, position=shift + 8 * index))
                    self.in_tables[buffer] = None
        return pointers

    def _new(self, allocation: Allocation) -> Buffer:
        buffer = Buffer(self.count, allocation)
        self.count += 1
        self._place(buffer, allocation)
        return buffer

    def _place(self, buffer: Buffer, allocation: Allocation) -> None:
        buffer.allocation = allocation
        if allocation.byte_count:
            self._by_address.put(allocation.address, buffer)
        if allocation.storage:
            self._by_storage[allocation.storage.cdata] = buffer

    def _copy_of(self, allocation: Allocation) -> torch.Tensor:
        if self._device == "cuda":
            torch._C._cuda_synchronize()  # Any stream may be writing it.
        copy = self.memory_of(allocation).clone()
        if self._device == "cuda":
            torch._C._cuda_synchronize()
        return copy


def _likely_addresses(words: Any, anchors: set[int]) -> list[tuple[int, int]]:
    """Each with its index."""
    is_likely = numpy.zeros(len(words), bool)
    for anchor in anchors:
        is_likely |= abs((words >> _NEIGHBOURHOOD_BITS) - anchor) <= _NEIGHBOURHOODS
    indices = (is_likely & (words >= LOWEST_ADDRESS)).nonzero()[0][:_MOST_TABLE_POINTERS]
    return list(zip(indices.tolist(), words[indices].tolist(), strict=True))
