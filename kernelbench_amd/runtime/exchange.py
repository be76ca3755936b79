"""The judge's side of the shared region: a call's inputs, then room for its outputs."""

import os
import secrets
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..files.text import shorten
from .protocol import Attach, Slot
from .regions import MARK_BYTES, DeviceRegion, HostRegion, Region, RegionError, view
from .tensors.bits import has_same_bits
from .tensors.nested import byte_count, map_leaves, tensors_in

# torch's own alignment on a GPU, and a gap so that reading a little past the end is harmless,
# as it is in torch's pool.
_ALIGNMENT_BYTES = 512
_GAP_BYTES = 4096
# Even pageable memory reaches a card faster than this.
_SLOWEST_COPY_BYTES_PER_S = 1e9
HOST_COPIES_VARIABLE = "KERNELBENCH_AMD_HOST_COPIES"


class Exchange:
    def __init__(
        self, device: str, attach: Callable[[Attach, Sequence[int]], dict[str, Any]]
    ) -> None:
        """`attach` offers a region to the other process, and gives its reply."""
        self._device = device
        self._attach = attach
        self._region: Region | None = None
        is_forced = device == "cuda" and os.environ.get(HOST_COPIES_VARIABLE, "0") not in ("", "0")
        self.why_not_shared = f"{HOST_COPIES_VARIABLE} is set" if is_forced else None
        """Set once a card's tensors have to be copied through the host."""

    @property
    def copying_s(self) -> float:
        """How much longer that may make a call. The inputs are read twice."""
        byte_count = self._region.byte_count if self._region and self.why_not_shared else 0
        return 2 * byte_count / _SLOWEST_COPY_BYTES_PER_S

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
        self._make_room(end)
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

    def _make_room(self, needed_bytes: int) -> None:
        if self._region is not None and self._region.byte_count >= needed_bytes:
            return None
        self.close()
        if self._device == "cuda" and not self.why_not_shared:
            try:
                return self._share_device_memory(needed_bytes)
            except RegionError as error:
                # Containers and some drivers refuse. Copying always works.
                self.why_not_shared = str(error)
            self.close()
        self._region = HostRegion.create(needed_bytes)
        self._attach(Attach(needed_bytes, is_on_device=False), [self._region.descriptor])
        return None

    def _share_device_memory(self, needed_bytes: int) -> None:
        torch.cuda.empty_cache()
        self._region = region = DeviceRegion.create(needed_bytes)
        mark = list(secrets.token_bytes(MARK_BYTES))
        region.bytes_at(0, MARK_BYTES).copy_(torch.tensor(mark, dtype=torch.uint8))
        torch.cuda.synchronize()
        reply = self._attach(Attach(region.byte_count, is_on_device=True), [region.descriptor])
        if reply.get("mark") != mark:
            problem = reply.get("problem", "the other process saw other memory")
            raise RegionError(shorten(str(problem), 200))
