"""`torch.cuda`'s streams and events on the cpu target.

They call the emulator's HIP through the hooks, as an extension does, and so are recorded alike.
"""

import contextlib
import ctypes
import functools
import os
from ctypes import byref, c_float, c_int, c_void_p
from typing import Any

import torch

from ...build.toolchain.support import LAUNCH_HOOKS_LIBRARY
from ..plans.thread_stream import current_stream, loaded_emulator

CUDA = torch.device("cuda", 0)


@functools.cache
def _hooks() -> ctypes.CDLL:
    return ctypes.CDLL(LAUNCH_HOOKS_LIBRARY, os.RTLD_NOLOAD)


class HipError(RuntimeError):
    """torch would raise this on a card too."""


def call_hip(name: str, *handles: int) -> bool:
    """It gives what a query does, since all work is finished."""
    if code := _hooks()[f"__wrap_hip{name}"](*map(c_void_p, handles)):
        loaded_emulator().hipGetLastError()  # It would be blamed on the next launch.
        raise HipError(f"HIP error: {loaded_emulator().hipGetErrorString(code).decode()}")
    return True


def is_capturing() -> bool:
    return bool(loaded_emulator().kb_capture_id(c_void_p(current_stream("cpu"))))


class EmulatedEvent:
    device = CUDA

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._as_parameter_ = c_void_p()
        loaded_emulator().hipEventCreate(byref(self._as_parameter_))
        self.cuda_event = self.event_id = self._as_parameter_.value or 0

    def record(self, stream: "EmulatedStream | None" = None) -> None:
        call_hip("EventRecord", self.cuda_event, (stream or get_current()).cuda_stream)

    def wait(self, stream: "EmulatedStream | None" = None) -> None:
        call_hip("StreamWaitEvent", (stream or get_current()).cuda_stream, self.cuda_event, 0)

    def query(self) -> bool:
        return call_hip("EventQuery", self.cuda_event)

    def synchronize(self) -> None:
        call_hip("EventSynchronize", self.cuda_event)

    def elapsed_time(self, end_event: "EmulatedEvent") -> float:
        milliseconds = c_float()
        if loaded_emulator().hipEventElapsedTime(byref(milliseconds), self, end_event):
            loaded_emulator().hipGetLastError()  # It would be blamed on the next launch.
            raise ValueError("Both events must be recorded before calculating elapsed time.")
        return milliseconds.value


class EmulatedStream:
    device, device_index, device_type = CUDA, 0, 1

    def __init__(self, device: Any = None, priority: int = 0, **kwargs: Any) -> None:
        handle = kwargs.get("stream_id")
        if handle is None:
            handle = loaded_emulator().kb_stream_from_pool(priority)
        self.cuda_stream = self.native_handle = self.stream_id = handle
        self._as_parameter_ = c_void_p(handle)
        self._entered_from: list[EmulatedStream] = []

    def __eq__(self, other: object) -> bool:
        return isinstance(other, EmulatedStream) and other.cuda_stream == self.cuda_stream

    def __hash__(self) -> int:
        return hash(self.cuda_stream)

    def __enter__(self) -> "EmulatedStream":
        self._entered_from.append(get_current())
        set_current(self)
        return self

    def __exit__(self, *exception: object) -> None:
        set_current(self._entered_from.pop())

    @property
    def priority(self) -> int:
        priority = c_int()
        loaded_emulator().hipStreamGetPriority(self, byref(priority))
        return priority.value

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -1

    def record_event(self, event: EmulatedEvent | None = None) -> EmulatedEvent:
        event = event or EmulatedEvent()
        event.record(self)
        return event

    def wait_event(self, event: EmulatedEvent) -> None:
        event.wait(self)

    def wait_stream(self, stream: "EmulatedStream") -> None:
        self.wait_event(stream.record_event())

    def is_capturing(self) -> bool:
        return bool(loaded_emulator().kb_capture_id(self))

    def query(self) -> bool:
        return call_hip("StreamQuery", self.cuda_stream)

    def synchronize(self) -> None:
        call_hip("StreamSynchronize", self.cuda_stream)


class EmulatedExternalStream(EmulatedStream):
    def __init__(self, stream_ptr: int, device: Any = None) -> None:
        super().__init__(stream_id=stream_ptr)


class EmulatedStreamContext(contextlib.AbstractContextManager[None]):
    """It can be entered again, as torch's can."""

    def __init__(self, stream: EmulatedStream | None) -> None:
        self.stream = stream

    def __enter__(self) -> None:
        self._earlier = get_current()
        set_current(self.stream)

    def __exit__(self, *exception: object) -> None:
        if self.stream is not None:
            set_current(self._earlier)


def get_current(device: Any = None) -> EmulatedStream:
    return EmulatedStream(stream_id=current_stream("cpu"))


def get_default(device: Any = None) -> EmulatedStream:
    return EmulatedStream(stream_id=0)


def set_current(stream: EmulatedStream | None) -> None:
    if stream is not None:
        loaded_emulator().kb_set_current_stream(stream)


def synchronize_device(device: Any = None) -> None:
    call_hip("DeviceSynchronize")
