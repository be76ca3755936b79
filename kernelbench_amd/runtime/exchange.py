"""The judge's side of the shared region: a call's inputs, then room for its outputs."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .protocol import Attach, Slot
from .regions import DeviceRegion, HostRegion, Region, RegionError, view
from .tensors.bits import has_same_bits
from .tensors.nested import byte_count, map_leaves, tensors_in

# torch's own alignment on a GPU, and a gap so that reading a little past the end is harmless,
# as it is in torch's pool.
_ALIGNMENT_BYTES = 512
_GAP_BYTES = 4096


class Exchange:
    def __init__(self, device: str, attach: Callable[[Attach, Sequence[int]], bool]) -> None:
        """`attach` offers a region to the submission, and says whether it could map it."""
        self._device = device
        self._attach = attach
        self._region: Region | None = None
        self._shares_device_memory = device == "cuda"

    @property
    def copies_through_host(self) -> bool:
        return self._device == "cuda" and not self._shares_device_memory

    def lay_out(
        self, inputs: list[Any], expected: list[torch.Tensor]
    ) -> tuple[list[Any], list[Slot]]:
        """Returns `inputs` with slots for tensors, and the outputs' slots."""
        end = _GAP_BYTES

        def place(tensor: torch.Tensor) -> Slot:
            nonlocal end
            slot = Slot(end, tensor.dtype, tuple(tensor.shape), tensor.stride())
            end += -(-byte_count([tensor]) // _ALIGNMENT_BYTES) * _ALIGNMENT_BYTES + _GAP_BYTES
            return slot

        input_slots = map_leaves(torch.Tensor, place, inputs)
        output_slots = [place(tensor) for tensor in expected]
        self._region_of(end)
        return input_slots, output_slots

    def write(self, slots: list[Any], inputs: list[Any]) -> None:
        region, originals = self._region, iter(tensors_in(inputs))
        assert region is not None
        map_leaves(Slot, lambda slot: view(region, slot).copy_(next(originals)), slots)
        if self._device == "cuda":
            torch.cuda.synchronize()

    def read(self, slot: Slot) -> torch.Tensor:
        assert self._region is not None
        return view(self._region, slot).to(self._device)

    def holds(self, slot: Slot, tensor: torch.Tensor) -> bool:
        return has_same_bits(self.read(slot), tensor)

    def close(self) -> None:
        if self._region is not None:
            self._region.close()
            self._region = None

    def _region_of(self, needed_bytes: int) -> Region:
        if self._region is not None and self._region.byte_count >= needed_bytes:
            return self._region
        self.close()
        if self._shares_device_memory:
            torch.cuda.empty_cache()
            try:
                self._region = on_device = DeviceRegion.create(needed_bytes)
                if self._attach(Attach(needed_bytes, on_device.export()), ()):
                    return on_device
            except RegionError:
                pass  # Containers and some drivers refuse device IPC. Copying always works.
            self.close()
            self._shares_device_memory = False
        self._region = on_host = HostRegion.create(needed_bytes)
        self._attach(Attach(needed_bytes, None), [on_host.descriptor])
        return on_host
