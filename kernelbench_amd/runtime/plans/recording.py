"""Writes down one call, step by step, as it is made."""

import contextlib
import ctypes
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from ..protocol import Told
from ..tensors.addresses import bytes_in
from ..tensors.nested import tensors_in
from ..tensors.operators import ALLOCATING, only_describes, operator_name, uses_of
from ..tensors.value_trace import has_memory
from .allocations import Allocation, Allocations
from .arguments import CannotEncode, decoded, encoded, tensor_in
from .buffers import Buffer, Buffers
from .pinning import SOME_TENSORS, from_runtime, is_pinned, is_pinned_memory
from .plan_file import as_tensor
from .precedence import awaited_by_host
from .steps import (
    Argument,
    Copy,
    Fill,
    Interpret,
    KernelLaunch,
    LibraryCall,
    LoadModule,
    OperatorCall,
    OrderAction,
    Plan,
    Read,
    Step,
    StreamOrder,
    View,
)
from .thread_stream import current_stream

Done = Callable[[], None] | None
"""To be called once a call has been made. None if the replay has made it instead."""
Lockstep = Callable[[Plan, Mapping[int, torch.Tensor]], Told]
_INTEGER_OF_SIZE = {1: "uint8", 2: "int16", 4: "int32"}


@dataclass(frozen=True)
class Kernel:
    module: str
    name: str
    variables: Sequence[tuple[Allocation, torch.Tensor]] = ()
    """Those of its module, each with its content when it was loaded."""
    code: bytes | None = field(default=None, repr=False)
    """If the judge did not build it."""
    is_own: bool = True
    padding: Sequence[Sequence[int]] = ()
    """For each argument, the offsets of the bytes that hold nothing."""

    def cleaned(self, arguments: Sequence[bytes]) -> list[bytes]:
        """What the host's stack has left in padding could be taken for part of an address."""
        cleaned = [bytearray(data) for data in arguments]
        for data, offsets in zip(cleaned, self.padding, strict=False):
            for offset in (offset for offset in offsets if offset < len(data)):
                data[offset] = 0
        return list(map(bytes, cleaned))


class Recording:
    def __init__(
        self,
        device: str,
        allocations: Allocations,
        is_blocking: Callable[[int], bool],
        poison_byte: int | None = None,
        lockstep: Lockstep | None = None,
    ) -> None:
        """With `lockstep`, each step that depends on the inputs runs in the replay, not here."""
        self.plan = Plan()
        self.buffers = Buffers(device, allocations, self.plan.steps)
        self.uses: list[tuple[str, int]] = []
        self.forward_use_count = 0
        """If the call makes both passes, how many uses there were when backward began."""
        self.library: tuple[str, int] | None = None
        """That of the operator which is being recorded."""
        self.is_heard_in_time = True
        """Whether each step was recorded as host code made it, and not later or from a graph."""
        self._graph_streams: dict[int, int] = {}
        self._device = device
        self._allocations = allocations
        self._is_blocking = is_blocking
        self._poison_byte = poison_byte
        self._lockstep = lockstep
        self._streams = {0: 0, 1: 0}  # The second is the default stream by its other name.
        self._events: dict[int, int] = {}
        self._modules: set[str] = set()
        self._made_without_inputs: set[int] = set()
        self._downloads: dict[int, View] = {}
        """By step, the pinned memory that it copies to."""
        self._possible_downloads: list[View] = []
        """What copies have written to memory that may or may not be pinned."""
        self._sent_steps = self._sent_data = 0

    @property
    def is_in_lockstep(self) -> bool:
        return self._lockstep is not None

    @property
    def can_withhold_downloads(self) -> bool:
        return bool(self._downloads) and self.is_heard_in_time

    def begin(self, inputs: list[Any], hidden: Collection[int] | None = None) -> None:
        self._allocations.leave_gaps_after(inputs, [], self.is_in_lockstep)
        self.plan.callers_streams = (self._current_stream(), 0)
        for index, tensor in enumerate(tensors_in(inputs)):
            self.buffers.add_input(tensor, hidden is None or index in hidden)

    def end(self, outputs: list[torch.Tensor]) -> None:
        # Host code reads pinned memory unseen, and this is the latest that it can have done so.
        # Whether it needs what it has not waited for shows in a call that withholds the values.
        downloads = self._downloads
        read = awaited_by_host(self.plan, downloads) if self.is_heard_in_time else list(downloads)
        self.plan.steps += [Read(downloads[index]) for index in read]
        self.plan.steps += map(Read, self._possible_downloads)
        self.plan.outputs = [self.view_of(tensor, []) for tensor in outputs]
        self.plan.callers_streams = (self.plan.callers_streams[0], self._current_stream())
        self.plan.tunes_convolutions = bool(torch.backends.cudnn.benchmark)

    @contextlib.contextmanager
    def inside_graph(self, captured_on: int, launched_on: int) -> Iterator[None]:
        self._graph_streams, self.is_heard_in_time = {captured_on: launched_on}, False
        try:
            yield
        finally:
            self._graph_streams = {}

    def take_piece(self) -> tuple[Plan, dict[int, torch.Tensor]]:
        """What has been recorded since the last piece, with its data by number."""
        steps = self.plan.steps[self._sent_steps :]
        data = dict(itertools.islice(enumerate(self.buffers.data), self._sent_data, None))
        self._sent_steps, self._sent_data = len(self.plan.steps), len(self.buffers.data)
        return replace(self.plan, steps=steps), data

    def operator(
        self, func: Any, args: Any, kwargs: dict[str, Any], stream: int, run: Callable[[], Any]
    ) -> Any:
        name, tensors = operator_name(func), tensors_in([args, kwargs])
        if only_describes(func):
            if name == "lift_fresh" and has_memory(args[0]):
                self.buffers.made_by_host.add(args[0].untyped_storage().data_ptr())
                if args[0].device.type == self._device:
                    self._wait_for_transfer(stream)
            return run()
        if name in ALLOCATING:
            return self._allocate(run())
        if self._is_host_code(tensors, kwargs):
            result = run()
        else:
            result = self._operator(func, args, kwargs, self._stream(stream), run)
            if self._is_pinned_download(name, args, result):
                target = self.buffers.of_tensor(result)
                self._note_download(target, self.buffers.view_of(result, target))
                waits = not is_non_blocking(args, kwargs)
            else:
                waits = _makes_host_wait(func, args, kwargs, result, self._device)
            if waits:
                self.order("finish", stream=stream)
        self.uses += uses_of(func, args, result)
        return result

    def launch(
        self, kernel: Kernel, stream: int, shape: Sequence[int], arguments: Sequence[bytes]
    ) -> Done:
        """`shape` is the grid, the workgroup, the bytes of LDS, and whether it is cooperative."""
        if kernel.code is not None and kernel.module not in self._modules:
            self._modules.add(kernel.module)
            self.plan.steps.append(LoadModule(kernel.module, len(self.buffers.data), kernel.is_own))
            self.buffers.data.append(as_tensor(kernel.code))
        found = self.buffers.pointers_in_arguments(kernel.cleaned(arguments))
        variables = [self.buffers.variable(*variable) for variable in kernel.variables]
        packed = [
            Argument(data.hex(), [pointer for pointer, _ in pointers])
            for data, pointers in zip(arguments, found, strict=True)
        ]
        x, y, z, *block, lds_bytes, is_cooperative = shape
        step = KernelLaunch(
            *(kernel.module, kernel.name, (x, y, z), (block[0], block[1], block[2]), lds_bytes),
            *(bool(is_cooperative), packed, [v.number for v in variables], self._stream(stream)),
        )
        operands = [buffer for pointers in found for _, buffer in pointers]
        return self.add(step, [*operands, *variables, *self.buffers.in_tables])

    def copy(
        self, to: tuple[int, int], source: tuple[int, int], size: tuple[int, int], stream: int,
        is_download: bool, late_data: bytes | None = None,
    ) -> Done:  # fmt: skip
        """Each side is an address and a pitch. `size` is the bytes of a row, and the rows."""
        (to_address, to_pitch), (from_address, from_pitch), (width, height) = to, source, size
        target = self.buffers.holding(to_address)
        origin = None if late_data else self.buffers.holding(from_address)
        if origin:
            from_view = _rows(origin, from_address, from_pitch, width, height)
        elif target:
            data = late_data or ctypes.string_at(from_address, from_pitch * (height - 1) + width)
            number = self.buffers.add_host_data(as_tensor(data))
            from_view = View(number, "uint8", 0, [height, width], [from_pitch, 1])
        else:
            return nothing_more
        # HIP waits for a copy from or to the host's own memory, even if it is given a stream.
        if target:
            to_view = _rows(target, to_address, to_pitch, width, height)
            read = [origin] if origin else []
            done = self.add(Copy(to_view, from_view, self._stream(stream)), [target], read)
            if origin and not origin.allocation.is_on_host:
                if is_pinned_memory(target.allocation) and not is_pinned_memory(origin.allocation):
                    return _followed(done, lambda: self._note_download(target, to_view))
                if not self._is_hosts_own(target.allocation, is_download):
                    if is_download and not self._lockstep:
                        self._possible_downloads.append(to_view)
                    return done
            return _followed(done, lambda: self.order("finish", stream=stream))
        self._wait_for_transfer(stream)
        self.plan.steps.append(Read(from_view))
        is_asked = self._lockstep and origin and origin.is_from_inputs
        if not is_asked or self.buffers.is_catching_up:
            return nothing_more
        rows = bytes.fromhex(self._ask().result)
        for row in range(height):
            ctypes.memmove(to_address + row * to_pitch, rows[row * width :], width)
        return None

    def fill(self, where: Sequence[int], stream: int) -> Done:
        address, pitch, value, element_bytes, width, height = where
        if (target := self.buffers.holding(address)) is None:
            return nothing_more
        to = _rows(target, address, pitch, width, height, element_bytes)
        pattern = value.to_bytes(4, "little")[:element_bytes]
        number = int.from_bytes(pattern, "little", signed=element_bytes > 1)
        return self.add(Fill(to, number, self._stream(stream)), [target])

    def after_memset(self, address: int) -> Done:
        """AMD's runtime waits for one, unless it starts an allocation of the device's."""
        found = self._allocations.holding(address)
        if found and (address != found.address or is_pinned_memory(found)):
            self.order("finish")
        return nothing_more

    def order(self, action: OrderAction, event: int = 0, stream: int = 0) -> Done:
        if action == "finish" and self._graph_streams.get(stream, stream) not in self._streams:
            return nothing_more  # This call has given it no work.
        number = self._events.setdefault(event, len(self._events))
        self.plan.steps.append(StreamOrder(action, number, self._stream(stream)))
        return nothing_more

    def download(self, tensor: torch.Tensor) -> Done:
        """On the cpu target, where host code takes a tensor's values and no operator runs."""
        is_plain = has_memory(tensor) and not tensor.is_neg()
        if not is_pinned(tensor):
            self._wait_for_transfer(current_stream(self._device))
            self._note_possible_transfer(tensor.untyped_storage().data_ptr() if is_plain else 0)
        # In lockstep a read is a request for values, which only a copy makes.
        if is_plain and not self._lockstep and self.buffers.is_from_inputs(tensor):
            self.plan.steps.append(Read(self.view_of(tensor, [])))
        return nothing_more

    def upload(self, tensor: torch.Tensor) -> Done:
        """On the cpu target, what made the tensor may have been host code, and on no stream."""
        self._note_possible_transfer(0)
        if not has_memory(tensor) or self.buffers.is_from_inputs(tensor):
            return nothing_more
        is_new = tensor.untyped_storage().data_ptr() in self._made_without_inputs
        return self.order("join") if is_new else nothing_more

    def move(self, address: int, byte_count: int, may_download: bool) -> Done:
        """On the cpu target, C++ has moved a tensor to the device or to the host."""
        buffer = self.buffers.used_at(address)
        if may_download:
            self._wait_for_transfer(current_stream(self._device))
        self._note_possible_transfer(buffer.allocation.address if buffer and may_download else 0)
        if buffer and buffer.is_from_inputs:
            if may_download and byte_count and not self._lockstep:
                self.plan.steps.append(Read(_rows(buffer, address, byte_count, byte_count, 1)))
        elif buffer and buffer.allocation.address in self._made_without_inputs:
            self.order("join")  # As for an upload from Python.
        return nothing_more

    def forget(self, address: int) -> Done:
        self.buffers.forget(address)
        return nothing_more

    def library_call(self, name: str, count: int) -> Done:
        self.plan.steps.append(LibraryCall(name, count))
        self.buffers.outdate_all()
        return nothing_more

    def view_of(self, tensor: torch.Tensor, operands: list[Buffer]) -> View:
        if not has_memory(tensor) or tensor.is_neg():
            raise CannotEncode("a tensor that is sparse, quantised, lazy or of a subclass")
        operands.append(self.buffers.of_tensor(tensor))
        return self.buffers.view_of(tensor, operands[-1])

    def add(self, step: Step, written: list[Buffer], read: Sequence[Buffer] = ()) -> Done:
        is_from_inputs = any(buffer.is_from_inputs for buffer in (*written, *read))
        if isinstance(step, Interpret):
            step = replace(step, stream=self._current_stream())  # As Triton's launcher does.

        def done() -> None:
            self.plan.steps.append(step)
            self._settle(written, is_from_inputs)

        if not (self._lockstep and is_from_inputs):
            return done
        self.plan.steps.append(step)
        self._take_in(self._ask(), written)
        return None

    def _operator(
        self, func: Any, args: Any, kwargs: dict[str, Any], stream: int, run: Callable[[], Any]
    ) -> Any:
        operands: list[Buffer] = []
        arguments, values = encoded([args, [*kwargs.values()]], lambda t: self.view_of(t, operands))
        names = (func.overloadpacket.__name__, func._overloadname)
        keywords = dict(zip(kwargs, values, strict=True))
        step = OperatorCall(
            *names, arguments, keywords, self.buffers.count, None, stream, self.library
        )
        is_from_inputs = any(buffer.is_from_inputs for buffer in operands)
        told = None
        if self._lockstep and is_from_inputs:
            self.plan.steps.append(step)
            told = self._ask()
            # A graph's tensors were made as it was captured.
            if self._graph_streams:
                result = run()
            else:
                result = _blank_result(func, told.result, tensors_in([args, kwargs]), operands)
                self._allocations.leave_gaps_after(result, [args, kwargs], whatever_their_size=True)
        else:
            result = run()
        tensors = tensors_in(result)
        if not all(map(has_memory, tensors)):
            raise CannotEncode("a tensor that is sparse, quantised or of a subclass")
        written = [self.buffers.add_result(tensor, operands) for tensor in tensors]
        results = list(map(self.buffers.view_of, tensors, written))
        written += operands if func._schema.is_mutable and not tensors else []
        if told:
            self._take_in(told, written)
        else:
            self.plan.steps.append(replace(step, results=results))
            # A batch norm writes its statistics without saying so.
            self._settle([buffer for buffer in operands if buffer.last_seen is not None], False)
            self._settle(written, is_from_inputs)
        if not is_from_inputs:
            self._made_without_inputs |= {buffer.allocation.address for buffer in written}
        return result

    def _is_pinned_download(self, name: str, args: Any, result: Any) -> bool:
        if name not in ("copy", "_to_copy") or not is_pinned(result):
            return False
        source = args[name == "copy"]
        if self._device == "cuda":
            return bool(source.is_cuda)
        # Here any other tensor could be the host's.
        return not is_pinned(source) and self.buffers.is_from_inputs(source)

    def _is_hosts_own(self, target: Allocation, is_download: bool) -> bool:
        if self._device == "cuda":
            return target.is_on_host
        return is_download and bool(target.storage) and SOME_TENSORS not in from_runtime

    def _note_download(self, buffer: Buffer, view: View) -> None:
        """The latest step has copied to this pinned memory."""
        if not self._lockstep:
            self._downloads[len(self.plan.steps) - 1] = view

    def _note_possible_transfer(self, address: int) -> None:
        """On a card the host might have waited here, and have got the memory at `address`."""

    def _allocate(self, tensor: torch.Tensor) -> torch.Tensor:
        if has_memory(tensor):
            if self._poison_byte is not None:
                bytes_in(tensor.untyped_storage()).fill_(self._poison_byte)
                if tensor.is_cuda:
                    # A kernel on another stream has no reason to wait for this.
                    torch._C._cuda_synchronize()
            self.buffers.add_allocated(tensor)
        return tensor

    def _is_host_code(self, tensors: list[torch.Tensor], kwargs: dict[str, Any]) -> bool:
        """Beside a card, the host's work on what it had before the call is no part of a plan."""
        if self._device == "cpu" or touches_card(tensors, kwargs):
            return any(tensor.is_meta for tensor in tensors)
        return not any(has_memory(t) and self.buffers.is_from_inputs(t) for t in tensors)

    def _settle(self, written: list[Buffer], is_from_inputs: bool) -> None:
        for buffer in written:
            buffer.is_from_inputs |= is_from_inputs
            self.buffers.look_at(buffer)

    def _ask(self) -> Told:
        assert self._lockstep is not None
        return self._lockstep(*self.take_piece())

    def _take_in(self, told: Told, written: list[Buffer]) -> None:
        for buffer in written:
            content = told.buffers.get(str(buffer.number))
            if content and not buffer.allocation.is_freed:
                memory = self.buffers.memory_of(buffer.allocation)
                data = as_tensor(bytes.fromhex(content))[: len(memory)]
                memory[: len(data)].copy_(data)
        self._settle(written, True)

    def _wait_for_transfer(self, stream: int) -> None:
        """The signal stands for a copy that is no step, and waits as that would."""
        self.order("signal", stream=stream)
        self.order("finish", stream=stream)

    def _current_stream(self) -> int:
        return self._stream(current_stream(self._device))

    def _stream(self, handle: int) -> int:
        handle = self._graph_streams.get(handle, handle)
        if handle not in self._streams:
            number = self._streams[handle] = len(self._streams) - 1
            self.plan.blocking_streams += [number] if self._is_blocking(handle) else []
        return self._streams[handle]


def touches_card(tensors: list[torch.Tensor], kwargs: dict[str, Any]) -> bool:
    device = kwargs.get("device")
    return any(t.is_cuda for t in tensors) or (device is not None and device.type == "cuda")


def is_non_blocking(args: Any, kwargs: dict[str, Any]) -> bool:
    """Of the arguments of `copy_` or `_to_copy`."""
    return bool(kwargs.get("non_blocking") or any(args[2:]))


def _makes_host_wait(
    func: Any, args: Any, kwargs: dict[str, Any], result: Any, device: str
) -> bool:
    """Whether, on a card, the operator returns only once its stream has finished."""
    name, results = operator_name(func), tensors_in(result)
    if result is not None and not any(tensor.device.type == device for tensor in results):
        return True
    if name in ("copy", "_to_copy"):
        is_upload = any(tensor.device.type != device for tensor in tensors_in(args))
        return is_upload and not is_non_blocking(args, kwargs)
    if name in ("index", "index_put"):
        return any(tensor.dtype == torch.bool for tensor in tensors_in(args[1]))
    return torch.Tag.dynamic_output_shape in func.tags


def _followed(done: Done, more: Callable[[], object]) -> Done:
    if done is None:
        more()
        return None

    def both() -> None:
        done()
        more()

    return both


def _blank_result(func: Any, told: Any, tensors: list[torch.Tensor], operands: list[Buffer]) -> Any:
    """Tensors with the layouts that the replay's results have, and none of their values."""
    result, places = told
    given = {buffer.number: tensor for buffer, tensor in zip(operands, tensors, strict=True)}
    # An operator that writes an operand returns that very tensor.
    writable = iter(_written_by(func, tensors) if func._schema.is_mutable else ())
    new: dict[int, torch.UntypedStorage] = {}

    def blank(view: View) -> torch.Tensor:
        if view.buffer in given:
            tensor = next(writable, given[view.buffer])
            return tensor if list(tensor.shape) == view.shape else tensor.resize_(view.shape)
        if view.buffer not in new:
            byte_count, device = places[str(view.buffer)]
            zeros = torch.zeros(byte_count, dtype=torch.uint8, device=device)
            new[view.buffer] = zeros.untyped_storage()
        return tensor_in(new[view.buffer], view)

    result = decoded(result, blank)
    return tuple(result) if len(func._schema.returns) > 1 else result


def _written_by(func: Any, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    outs = sum(argument.is_out for argument in func._schema.arguments)
    return tensors[-outs:] if outs else tensors[:1]


def _rows(
    buffer: Buffer, address: int, pitch: int, width: int, height: int, element_bytes: int = 1
) -> View:
    offset = (address - buffer.allocation.address) // element_bytes
    layout = ([height, width], [pitch // element_bytes, 1])
    return View(buffer.number, _INTEGER_OF_SIZE[element_bytes], offset, *layout)


def nothing_more() -> None:
    """The `Done` of a call that leaves no more to record."""
