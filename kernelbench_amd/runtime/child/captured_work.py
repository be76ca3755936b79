"""On the cpu target, puts PyTorch's operators and Triton's launches into a graph that is captured.

The emulator keeps the graph, and calls back for each of them when that is launched.
"""

import ctypes
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from ..plans.call_recorder import CallRecorder
from ..plans.pinning import is_pinned
from ..plans.thread_stream import current_stream, loaded_emulator, working_on
from ..tensors.addresses import unobserved
from ..tensors.nested import map_leaves, tensors_in
from ..tensors.operators import ALLOCATING, only_describes, operator_name
from ..tensors.value_trace import has_memory
from .blank_run import CannotBlank, blank_result, reads_values
from .emulated_streams import HipError, get_current

_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)
_LAUNCH_FAILURE = 719
_ATEN = torch.ops.aten


@dataclass
class _Capture:
    callbacks: list[Any] = field(default_factory=list)
    storages: set[torch.UntypedStorage] = field(default_factory=set)
    """Made during the capture. torch keeps their memory for the graph."""
    of_either: set[torch.UntypedStorage] = field(default_factory=set)
    """Made from no tensor, as by `arange`. Here nothing shows on which device that would be."""
    of_host: set[torch.UntypedStorage] = field(default_factory=set)
    """Made from Python's own values, which no capture allows on the device."""


class CapturedWork:
    def __init__(
        self,
        recorder: CallRecorder,
        note_unsupported: Callable[[str], None],
        move_inputs: Callable[[], None],
    ) -> None:
        self._recorder = recorder
        self._note_unsupported = note_unsupported
        self._move_inputs = move_inputs
        self._captures: dict[int, _Capture] = defaultdict(_Capture)
        self._has_own_mode = False

    def follow(self, begins: bool) -> None:
        """To be called before a capture begins, and after one ends."""
        emulator = loaded_emulator()
        if begins:
            self._move_inputs()
            for number in list(self._captures):
                if not emulator.kb_is_capture_in_use(ctypes.c_uint64(number)):
                    del self._captures[number]
        is_capturing = begins or bool(emulator.kb_has_captures())
        self._recorder.intercept = self._operator if is_capturing else None
        # A call that is not recorded has no mode.
        if is_capturing and not torch._C._len_torch_dispatch_stack():
            torch._C._push_on_torch_dispatch_stack(self._recorder.mode())
            self._has_own_mode = True
        elif not is_capturing and self._has_own_mode:
            torch._C._pop_torch_dispatch_stack(None)
            self._has_own_mode = False

    def defer(self, work: Callable[[], object]) -> bool:
        """Makes it a node if the current stream is capturing, and says whether it was."""
        if (capture := self._current()) is None:
            return False

        def issue(stream: int | None) -> int:
            try:
                with working_on(stream or 0):
                    work()
            except BaseException as error:  # Nothing could catch it above the emulator's frames.
                self._recorder.error = self._recorder.error or error
                return _LAUNCH_FAILURE
            return 0

        capture.callbacks.append(callback := _CALLBACK(issue))
        loaded_emulator().kb_capture_callback(ctypes.c_void_p(current_stream("cpu")), callback)
        return True

    def before_read(self, what: str, tensors: list[torch.Tensor]) -> None:
        """Host code is about to read their values, which no capture allows of the device's."""
        if (capture := self._current()) is None:
            return
        with unobserved():
            storages = _storages(tensors)
        if storages <= capture.of_host:
            return
        has_weight = any(isinstance(tensor, torch.nn.Parameter) for tensor in tensors)
        if not has_weight and not storages & (capture.storages - capture.of_either):
            self._note_unsupported("a way to tell whether a capture reads a tensor of the host's")
        try:
            get_current().synchronize()
        except HipError as error:
            cause = f"{what} needs values, and nothing runs until the graph is launched"
            raise HipError(f"{error}: {cause}") from None

    def _current(self) -> _Capture | None:
        number = loaded_emulator().kb_capture_id(ctypes.c_void_p(current_stream("cpu")))
        return self._captures[number] if number else None

    def _operator(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        capture, name, operands = self._current(), operator_name(func), tensors_in([args, kwargs])
        if capture is None or not all(map(has_memory, operands)):
            return self._recorder.operator(func, args, kwargs)
        is_host_code = name == "lift_fresh" or bool(
            operands
            and all(t.untyped_storage() in capture.of_host or is_pinned(t) for t in operands)
        )
        if is_host_code or only_describes(func) or name in (*ALLOCATING, "resize"):
            result = self._recorder.operator(func, args, kwargs)
        else:
            if reads_values(func, operands):
                self.before_read("item()" if name == "_local_scalar_dense" else name, operands)
            result = self._node(func, args, kwargs)
        made = _storages(result) - (set() if name == "lift_fresh" else _storages(operands))
        (capture.of_host if is_host_code else capture.storages).update(made)
        if _storages(operands) <= capture.of_either | capture.of_host:
            capture.of_either |= made
        return result

    def _node(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """The results get their memory now, and their values at each launch."""
        given = _storages([args, kwargs])

        def allocated(shaped: torch.Tensor) -> Any:
            if shaped.untyped_storage() in given:
                return shaped
            layout = (list(shaped.shape), list(shaped.stride()))
            return self._recorder.operator(
                _ATEN.empty_strided.default, layout, {"dtype": shaped.dtype}
            )

        try:
            result = map_leaves(torch.Tensor, allocated, blank_result(func, args, kwargs))
        except CannotBlank:
            self._note_unsupported(f"a way to capture {func} in a graph")
            raise NotImplementedError(func) from None
        self.defer(partial(self._run_node, func, *as_they_are([args, kwargs, tensors_in(result)])))
        return result

    def _run_node(
        self, func: Any, args: Any, kwargs: dict[str, Any], homes: list[torch.Tensor]
    ) -> None:
        with self._recorder.working():
            self._recorder.before_operator(func, args)
            results = tensors_in(self._recorder.operator(func, args, kwargs))
            for home, result in zip(homes, results, strict=True):
                # The meta device and the CPU differ on some results that nothing uses.
                if home.data_ptr() != result.data_ptr() and home.shape == result.shape:
                    self._recorder.operator(_ATEN.copy_.default, (home, result), {})


def as_they_are(nested: Any) -> Any:
    """A graph keeps addresses and layouts, whatever becomes of the tensors that had them."""
    return map_leaves(torch.Tensor, torch.Tensor.detach, nested)


def _storages(nested: Any) -> set[torch.UntypedStorage]:
    return {tensor.untyped_storage() for tensor in tensors_in(nested) if has_memory(tensor)}
