"""A confined process's side of the shared region: it takes a call's inputs, and leaves outputs."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .defences import Defence
from .protocol import Attach, Detach, Prepare, Slot, StagedCall
from .regions import MARK_BYTES, DeviceRegion, HostRegion, Region, RegionError, view
from .sanitizer import Sanitizer
from .tensors.addresses import bytes_in, unobserved
from .tensors.bits import has_same_bits
from .tensors.global_state import seed_everything
from .tensors.nested import map_leaves, tensors_in

# Python cannot replace the methods of this type, as it can those of torch.Tensor.
RAW: Any = torch._C.TensorBase
_CALLS_PER_UPDATE = 3
_POISON_BYTE = 0xFF


class Staging:
    def __init__(self, setup: Prepare, sanitizer: Sanitizer | None) -> None:
        self.written_inputs: Sequence[int] = ()
        """Those that the reference writes to, which follow the outputs that forward returns."""
        self._device = setup.device
        self._keeps_addresses = Defence.OLD_ADDRESSES in setup.defences
        self._sanitizer = sanitizer
        self._region: Region | None = None
        self._buffers: dict[object, torch.Tensor] = {}
        self._staged: list[tuple[torch.Tensor, torch.Tensor]] = []
        self._given: dict[Slot, tuple[torch.Tensor, int]] = {}
        """The tensor that forward last got, and a checksum of what it held."""
        self._call_count = 0
        self._is_moved = self._is_to_move = False
        self._vacated: list[tuple[torch.Tensor, torch.Tensor]] = []
        """The judge's copies that hold poison during this call, each with its values."""

    def written_among(self, inputs: list[Any]) -> list[torch.Tensor]:
        """Taken before the call, as forward may point a tensor at other memory."""
        tensors = tensors_in(inputs)
        with unobserved():
            return [RAW.data.__get__(tensors[number]) for number in self.written_inputs]

    def move_inputs(self) -> None:
        """On the cpu target, from the next call on. A graph that keeps this call's addresses then
        finds poison there, where a real caller's next input would be elsewhere.
        """
        self._is_to_move = self._keeps_addresses

    def attach(self, request: Attach, descriptors: list[int]) -> dict[str, Any]:
        self._close_region()
        try:
            open_region = DeviceRegion.open if request.is_on_device else HostRegion
            self._region = open_region(descriptors[0], request.byte_count)
        except RegionError as error:
            return {"problem": str(error)}
        with unobserved():
            return {"mark": self._region.bytes_at(0, MARK_BYTES).tolist()}

    def detach(self, _request: Detach, _descriptors: list[int]) -> dict[str, Any]:
        self._close_region()
        self._buffers.clear()
        if self._device == "cuda":
            torch.cuda.empty_cache()
        return {}

    def begin(self, call: StagedCall, await_inputs: Callable[[], object] = list) -> list[Any]:
        """The arguments of forward."""
        self._staged = []
        self._call_count += 1
        seed_everything(call.seed)
        await_inputs()
        with unobserved():
            if self._is_to_move:
                self._is_moved, self._is_to_move, self._given = not self._is_moved, False, {}
                for buffer in self._buffers.values():
                    bytes_in(buffer.untyped_storage()).fill_(_POISON_BYTE)
            inputs: list[Any] = map_leaves(Slot, self._argument, call.inputs)
            self._vacated = [(s, s.clone()) for s, _ in self._staged] if self._is_moved else []
            for shared, _ in self._vacated:
                # An integer may be an index.
                is_number = shared.is_floating_point()
                bytes_in(shared.untyped_storage()).fill_(_POISON_BYTE if is_number else 0)
            if self._sanitizer:
                shared_inputs = [] if self._staged else tensors_in(inputs)
                self._sanitizer.begin_call(shared_inputs, call.is_reversed, call.poison_byte)
        self._synchronize()
        return inputs

    def end(
        self, call: StagedCall, outputs: list[torch.Tensor], on_finish: Callable[[], object] = list
    ) -> dict[str, Any]:
        """Says what is wrong with the form of the outputs, if anything is."""
        assert self._region is not None
        self._synchronize()
        problem = _problem_with(outputs, call.outputs, self._device, len(self.written_inputs))
        for slot, tensor in () if problem else zip(call.outputs, outputs, strict=True):
            RAW.copy_(view(self._region, slot), tensor)
        while self._vacated:
            RAW.copy_(*self._vacated.pop())
        if problem:
            return {"wrong_output": problem}
        self._synchronize()
        on_finish()
        pairs = enumerate(self._staged)
        changed = [index for index, (shared, given) in pairs if not has_same_bits(given, shared)]
        # Where it has worked on the judge's own copies, the judge looks at those.
        return {"changed_inputs": changed} if self._staged else {}

    def _argument(self, slot: Slot) -> torch.Tensor:
        """As from a real caller, who may pass a new tensor, update the old one, or leave it alone.

        A cache by the object goes stale on an update. One that also reads `_version` does not,
        and shows itself when a tensor is left alone, as it would be in a benchmark's loop.
        """
        assert self._region is not None
        tensor = self._stage(slot)
        if not self._keeps_addresses:
            return tensor
        # A gap follows each slot, so a few more bytes can be read.
        byte_count = math.ceil(math.prod(slot.shape) * slot.dtype.itemsize / 8) * 8 or 8
        checksum = int(self._region.bytes_at(slot.offset, byte_count).view(torch.int64).sum())
        old, old_checksum = self._given.get(slot, (None, None))
        is_update = checksum != old_checksum
        if old is not None and not (is_update and self._call_count % _CALLS_PER_UPDATE):
            # The submission may have changed its shape, or pointed it at other memory.
            RAW.detach_(old)
            RAW.data.__set__(old, tensor)
            if is_update:
                torch.autograd.graph.increment_version(old)
            tensor = old
        else:
            tensor = RAW.data.__get__(tensor)  # It is no view, and its version is 0.
        self._given[slot] = (tensor, checksum)
        return tensor

    def _stage(self, slot: Slot) -> torch.Tensor:
        """Every call finds its values at the same addresses, so a cache by address goes stale."""
        assert self._region is not None
        shared = view(self._region, slot)
        if self._keeps_addresses and self._device == "cpu" and not self._is_moved:
            return shared
        # A timed kernel reads memory from torch's own allocator, as the reference does. Memory that
        # is mapped from another process can be much slower.
        key = slot if self._keeps_addresses else object()
        if key not in self._buffers:
            self._buffers[key] = torch.empty_like(shared, device=self._device)
        given: torch.Tensor = RAW.copy_(self._buffers[key], shared).data
        self._staged.append((shared, given.data))
        return given

    def _synchronize(self) -> None:
        if self._device == "cuda":
            torch._C._cuda_synchronize()

    def _close_region(self) -> None:
        self._staged, self._vacated, self._given = [], [], {}
        if self._region is not None:
            self._region.close()
            self._region = None


def _problem_with(
    outputs: list[torch.Tensor], slots: list[Slot], device: str, written_count: int
) -> str | None:
    if len(outputs) != len(slots):
        counts = (len(outputs) - written_count, len(slots) - written_count)
        in_place = ". The task writes its results into its inputs" * (not counts[1])
        return f"forward returned {counts[0]} tensors, not {counts[1]}{in_place}"
    for index, (tensor, slot) in enumerate(zip(outputs, slots, strict=True)):
        for what, found, expected in (
            ("shape", tuple(RAW.size(tensor)), slot.shape),
            ("dtype", RAW.dtype.__get__(tensor), slot.dtype),
            ("device", RAW.device.__get__(tensor).type, device),
            ("layout", RAW.layout.__get__(tensor), torch.strided),
        ):
            if found != expected:
                label = f"output {index}" if len(slots) > 1 else "the output"
                are_fp8 = "float8" in str(found) and "float8" in str(expected)
                is_other_kind = are_fp8 and ("fnuz" in str(found)) != ("fnuz" in str(expected))
                kinds = ". gfx942 has the FNUZ kind of fp8, and gfx950 the OCP kind" * is_other_kind
                return f"{label} has {what} {found}, expected {expected}{kinds}"
    return None
