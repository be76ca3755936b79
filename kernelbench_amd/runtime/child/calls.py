"""One call of the submission's forward, from the shared region and back to it."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from ..defences import Defence
from ..protocol import CallForward, Prepare, Slot
from ..regions import Region, view
from ..stopwatch import Stopwatch
from ..tensors.global_state import seed_everything
from ..tensors.nested import leaves, map_leaves, output_tensors, tensors_in
from .kernel_times import profiled
from .launches import Launches
from .operator_counts import OperatorCounts
from .sanitizer import Sanitizer
from .traced_call import TracedCall, without_compilation

# Python cannot replace the methods of this type, as it can those of torch.Tensor.
_RAW: Any = torch._C.TensorBase


class Caller:
    def __init__(
        self,
        setup: Prepare,
        launches: Launches,
        counts: OperatorCounts,
        sanitizer: Sanitizer | None,
    ) -> None:
        self._sanitizer = sanitizer
        self._device = setup.device
        self._defences = setup.defences
        self._launches = launches
        self._counts = counts
        self._stopwatch = Stopwatch() if setup.device == "cuda" else None
        self._buffers: dict[object, torch.Tensor] = {}

    @torch.no_grad()
    def call(self, model: Any, request: CallForward, region: Region) -> dict[str, Any]:
        staged: list[tuple[torch.Tensor, torch.Tensor]] = []
        with self._unhooked():
            inputs = map_leaves(
                Slot, lambda slot: self._stage(region, slot, staged), request.inputs
            )
            self._launches.reset()
            if self._sanitizer:
                shared_inputs = [] if staged else tensors_in(inputs)
                self._sanitizer.begin_call(shared_inputs, request.is_reversed, request.poison_byte)
            trace = self._trace(model, inputs, request) if request.is_traced else None
        seed_everything(request.seed)
        self._counts.take()
        output, measured = self._run(model, inputs, request, trace)
        reply = {**measured, **self._counts.take()}
        reply["left_the_stream"] |= bool(self._launches.log.left_the_stream)
        with self._unhooked():
            reply |= self._hand_over(output, request.outputs, region)
            for shared, given in staged:
                _RAW.copy_(shared, given)  # So that the judge sees any change.
            if trace:
                reply["trace"] = trace.report(tensors_in(output))
        if self._stopwatch:
            torch.cuda.synchronize()
        return reply

    def _stage(
        self, region: Region, slot: Slot, staged: list[tuple[torch.Tensor, torch.Tensor]]
    ) -> torch.Tensor:
        """Every call finds its values at the same addresses, so a cache by address goes stale."""
        shared = view(region, slot)
        keeps_addresses = Defence.OLD_ADDRESSES in self._defences
        if keeps_addresses and not self._stopwatch:
            return shared
        # A timed kernel reads memory from torch's own allocator, as the reference does. Memory that
        # is mapped from another process can be much slower.
        key = slot if keeps_addresses else object()
        if key not in self._buffers:
            self._buffers[key] = torch.empty_like(shared, device=self._device)
        given: torch.Tensor = _RAW.copy_(self._buffers[key], shared).data
        staged.append((shared, given))
        return given

    def _trace(self, model: Any, inputs: list[Any], request: CallForward) -> TracedCall:
        output_sizes = {torch.Size(slot.shape).numel() for slot in request.outputs}
        held_sizes = output_sizes if request.is_muted else set()
        trace = TracedCall(self._launches.count, request.poison_byte, held_sizes)
        is_module = isinstance(model, torch.nn.Module)
        state = [*model.parameters(), *model.buffers()] if is_module else []
        for tensor in (*tensors_in(inputs), *state):
            trace.value_of(tensor)
        return trace

    def _run(
        self, model: Any, inputs: list[Any], request: CallForward, trace: TracedCall | None
    ) -> tuple[list[Any], dict[str, Any]]:
        is_muted = request.is_muted
        log, mutes_afterwards = self._launches.log, Defence.LATE_LAUNCHES in self._defences

        def forward() -> list[Any]:
            log.muted = is_muted
            # A list or a dict of the submission's own could compute as it is read.
            output = leaves(model(*inputs))
            # Until the next call, so that no thread can launch outside the timed window.
            log.muted = is_muted or mutes_afterwards
            return output

        def traced_forward() -> list[Any]:
            assert trace is not None
            with without_compilation(), trace:
                return forward()

        call = traced_forward if trace else forward
        if self._stopwatch is None:
            return call(), {}
        if request.clock:
            output, time_ms = self._stopwatch.time_ms(call, request.clock)
            return output, {"time_ms": time_ms}
        self._stopwatch.synchronize()
        output, kernel_times = profiled(call) if request.is_profiled else (call(), [])
        self._stopwatch.synchronize()
        return output, {"kernel_times": kernel_times}

    def _hand_over(self, output: list[Any], slots: list[Slot], region: Region) -> dict[str, Any]:
        try:
            tensors = output_tensors(output, self._device)
        except TypeError as error:
            return {"wrong_output": str(error)}
        if len(tensors) != len(slots):
            return {"wrong_output": f"forward returned {len(tensors)} tensors, not {len(slots)}"}
        for index, (tensor, slot) in enumerate(zip(tensors, slots, strict=True)):
            label = f"output {index}" if len(slots) > 1 else "the output"
            if Defence.RAW_OUTPUTS in self._defences and (kind := _lazy_kind(tensor)):
                return {"lazy_output": f"{label} is a {kind}, not a plain tensor"}
            for what, found, expected in (
                ("shape", tuple(_RAW.size(tensor)), slot.shape),
                ("dtype", _RAW.dtype.__get__(tensor), slot.dtype),
                ("device", _RAW.device.__get__(tensor).type, self._device),
                ("layout", _RAW.layout.__get__(tensor), torch.strided),
            ):
                if found != expected:
                    return {"wrong_output": f"{label} has {what} {found}, expected {expected}"}
            _RAW.copy_(view(region, slot), tensor)
        return {}

    @contextlib.contextmanager
    def _unhooked(self) -> Iterator[None]:
        """No mode that the submission left active sees inputs early, or outputs late."""
        if Defence.RAW_OUTPUTS not in self._defences:
            yield
            return
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            yield


def _lazy_kind(tensor: torch.Tensor) -> str | None:
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
        return type(tensor).__name__
    if _RAW.is_neg(tensor):
        return "view that is negated as it is read"
    return None
