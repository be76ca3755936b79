"""One run of a loaded plan."""

import contextlib
import struct
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch

from ..gradient_protocol import ForwardPart
from ..tensors.addresses import bytes_in
from ..tensors.nested import tensors_in
from ..tensors.value_trace import ValueTrace, has_memory
from .arguments import decoded, named, tensor_in, view_at
from .loaded_plan import LoadedPlan
from .plan_file import as_tensor
from .recording import touches_card
from .steps import (
    Allocate,
    CannotReplay,
    Copy,
    Fill,
    Interpret,
    Keep,
    KernelLaunch,
    LibraryCall,
    OperatorCall,
    Read,
    View,
)
from .thread_stream import current_stream

Interpreter = Callable[[Interpret, Callable[[View], torch.Tensor]], None]


class Playback:
    def __init__(
        self,
        loaded: LoadedPlan,
        inputs: list[torch.Tensor],
        trace: ValueTrace | None = None,
        poison_byte: int | None = None,
        is_muted: bool = False,
        interpret: Interpreter | None = None,
        spares_forward: bool = False,
    ) -> None:
        self.buffers = {number: tensor.untyped_storage() for number, tensor in enumerate(inputs)}
        self.kernels: Counter[str] = Counter()
        """The submission's own launches, by kernel."""
        self.library_calls: Counter[str] = Counter()
        self.forward_part: ForwardPart | None = None
        self._loaded = loaded
        self._spares_forward = spares_forward
        self._trace = trace
        self._observed: Any = trace or contextlib.nullcontext()
        self._poison_byte = poison_byte
        self._is_muted = is_muted
        self._interpret = interpret
        self._dtypes = {number: tensor.dtype for number, tensor in enumerate(inputs)}
        floats = (tensor.dtype for tensor in inputs if tensor.is_floating_point())
        self._likely_dtype = next(floats, torch.float32)
        if trace:
            for tensor in inputs:
                trace.add_from_host(tensor)

    def run_all(self) -> None:
        last_uses = self._loaded.last_uses()
        for index in range(len(self._loaded.plan.steps)):
            self.run(index)
            self.free(last_uses.get(index, []))

    def run(self, index: int) -> Any:
        """Gives an operator's result, or what is read."""
        step, prepared = self._loaded.plan.steps[index], self._loaded.prepared[index]
        self._note_backward(index)
        match step:
            case OperatorCall():
                return self._operator(step, prepared, index)
            case KernelLaunch() | Interpret():
                self._launch(step, prepared)
            case Keep():
                self._keep(step, *prepared)
            case Allocate():
                self._allocate(step)
            case Copy():
                self.tensor(step.to).copy_(self.tensor(step.source), non_blocking=True)
                self._note_write()
            case Fill():
                self.tensor(step.to).fill_(step.value)
                self._note_write()
            case Read():
                return self.tensor(step.source)
            case LibraryCall():
                self.library_calls[step.name] += step.count
                if self._trace:
                    self._trace.add_library_call(step.name)
        return None

    def free(self, buffers: list[int]) -> None:
        for buffer in buffers:
            self.buffers.pop(buffer, None)

    def outputs(self) -> list[torch.Tensor]:
        self._note_backward(len(self._loaded.plan.steps))
        return list(map(self.tensor, self._loaded.plan.outputs))

    def tensor(self, view: View) -> torch.Tensor:
        return tensor_in(self.buffers[view.buffer], view)

    def whole(self, buffer: int) -> torch.Tensor:
        """As the type that it was made with. Memory from hipMalloc has none."""
        storage = self.buffers[buffer]
        dtype = self._dtypes.get(buffer, self._likely_dtype)
        return torch.empty(0, dtype=dtype, device=storage.device).set_(storage)

    def view_of(self, tensor: torch.Tensor) -> View:
        storage = tensor.untyped_storage()
        buffer = next(n for n, s in reversed(self.buffers.items()) if s._cdata == storage._cdata)
        return view_at(buffer, tensor, int(tensor.storage_offset()))

    def _note_backward(self, index: int) -> None:
        first, trace = self._loaded.plan.backward_from, self._trace
        if trace is None or first is None or index < first or self.forward_part:
            return
        # Or what forward's kernels have saved would seem to be written by those of backward.
        for buffer in self.buffers:
            trace.value_of(self.whole(buffer))
        counts = (self.kernels.total(), len(trace.uses), self.library_calls.copy())
        self.forward_part = ForwardPart(*counts, len(trace.values))

    def _operator(self, step: OperatorCall, func: Any, index: int) -> Any:
        args = decoded(step.arguments, self.tensor)
        kwargs = {name: decoded(value, self.tensor) for name, value in step.keywords.items()}
        loaded, operands = self._loaded, tensors_in([args, kwargs])
        is_on_host = loaded.device == "cuda" and not touches_card(operands, kwargs)
        if is_on_host and not loaded.may_compute_on_host:
            raise CannotReplay(f"it runs {step.name} on the host")
        # What the host has is pinned here. Waiting for its copy would put our host in the time.
        if step.name == "_to_copy" and not (is_on_host or operands[0].is_cuda):
            kwargs["non_blocking"] = True
        elif step.name == "copy_" and operands[0].is_cuda:
            args[2:], kwargs = [True], {}
        with self._observed:
            result = func(*args, **kwargs)
        tensors = tensors_in(result)
        if not any(t.is_cuda for t in tensors) and (tensors or not func._schema.is_mutable):
            loaded.returns_to_host[index] = len(tensors)
        if not all(map(has_memory, tensors)):
            raise CannotReplay(f"{step.name} gives a tensor that is not dense")
        if step.results is None:
            self._number(tensors, operands, step.first_buffer)
            return result
        for tensor, view in zip(tensors, step.results, strict=True):
            if _layout(tensor.shape, tensor.stride()) != _layout(view.shape, view.strides):
                raise CannotReplay(f"the shape of what {step.name} gives depends on the values")
            if view.buffer not in self.buffers:
                self._add(view.buffer, tensor)
        return result

    def _number(
        self, results: list[torch.Tensor], operands: list[torch.Tensor], first: int
    ) -> None:
        known = {tensor.untyped_storage()._cdata for tensor in operands}
        for tensor in results:
            if (identity := tensor.untyped_storage()._cdata) not in known:
                known.add(identity)
                self._add(first, tensor)
                first += 1

    def _launch(self, step: KernelLaunch | Interpret, prepared: Any) -> None:
        modules = self._loaded.modules
        assert modules is not None
        if isinstance(step, KernelLaunch) and step.module in modules.of_libraries:
            self.library_calls[f"triton:{step.kernel}"] += 1
        elif self._is_muted and (self.forward_part or not self._spares_forward):
            return
        else:
            self.kernels[step.kernel if isinstance(step, KernelLaunch) else str(step.function)] += 1
        if isinstance(step, KernelLaunch):
            stream = current_stream(self._loaded.device)
            modules.driver.launch(prepared.kernel, step, prepared.arguments(self.buffers), stream)
        elif self._interpret:
            self._interpret(step, self.tensor)
        else:
            raise CannotReplay("it has a Triton kernel that is not compiled")
        self._note_write()

    def _keep(self, step: Keep, memory: torch.Tensor, recorded: torch.Tensor) -> None:
        self.buffers[step.buffer] = memory.untyped_storage()
        if step.dtype:
            self._dtypes[step.buffer] = named(step.dtype)
        if step.is_renewed:
            memory.copy_(recorded, non_blocking=True)
        addresses = [self.buffers[p.buffer].data_ptr() + p.offset_bytes for p in step.pointers]
        if addresses and addresses != self._loaded.written_tables.get(step.buffer):
            self._loaded.written_tables[step.buffer] = addresses
            data = as_tensor(struct.pack(f"<{len(addresses)}Q", *addresses))
            indices = torch.tensor([p.position + byte for p in step.pointers for byte in range(8)])
            for table in (memory, recorded):
                table[indices] = data.to(table.device)
        if self._trace and step.data is not None:
            self._trace.add_from_host(self.whole(step.buffer))

    def _allocate(self, step: Allocate) -> None:
        dtype, is_pinned = named(step.dtype), step.is_on_host and self._loaded.device == "cuda"
        with self._observed:
            tensor = torch.empty(
                step.byte_count // dtype.itemsize,
                dtype=dtype,
                device="cpu" if step.is_on_host else self._loaded.device,
                pin_memory=is_pinned,
            )
        if self._poison_byte is not None:
            bytes_in(tensor.untyped_storage()).fill_(self._poison_byte)
        self._add(step.buffer, tensor)

    def _add(self, buffer: int, tensor: torch.Tensor) -> None:
        self.buffers[buffer], self._dtypes[buffer] = tensor.untyped_storage(), tensor.dtype

    def _note_write(self) -> None:
        if self._trace:
            self._trace.launches += 1


def _layout(shape: Any, strides: Any) -> list[tuple[int, int]]:
    """The stride of an axis of one element means nothing."""
    return [(n, stride if n > 1 else 0) for n, stride in zip(shape, strides, strict=True)]
