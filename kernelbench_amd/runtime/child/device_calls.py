"""Records what extensions ask of the device's runtime, as toolchain/native/hooks.h tells it."""

import ctypes
from collections import Counter
from collections.abc import Callable
from typing import Any

from ...build.toolchain.direct_calls import is_vendor_function
from ..plans import pinning
from ..plans.call_recorder import Action, CallRecorder
from ..plans.recording import Done, nothing_more
from .graphs import Graphs
from .launches import Launches
from .loaded_kernels import LoadedKernels

_LISTENER = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p)


class DeviceCalls:
    def __init__(self, recorder: CallRecorder, launches: Launches, kernels: LoadedKernels) -> None:
        self.graphs = Graphs(recorder, launches)
        self.library_calls: Counter[str] = Counter()
        self.follow_capture: Callable[[bool], None] | None = None
        """On the cpu target it takes the place of `graphs`, and is told whether one begins."""
        self.capture_count = 0
        self._recorder = recorder
        self._launches = launches
        self._kernels = kernels
        self._pending: Callable[[], None] = nothing_more
        self._take_unread_lines = launches.hooks.kb_take_unread_lines
        self._take_unread_lines.restype = ctypes.c_char_p
        self._listener = _LISTENER(self._hear)
        address = ctypes.cast(self._listener, ctypes.c_void_p).value
        ctypes.c_void_p.in_dll(launches.hooks, "kb_listener").value = address

    def catch_up(self) -> None:
        """Records the calls that were made without Python's knowledge."""
        for line in self._take_unread_lines().splitlines():
            recording = self._recorder.recording
            if recording:
                recording.buffers.is_catching_up, recording.is_heard_in_time = True, False
            if done := self._read(line):
                done()
            if recording:
                recording.buffers.is_catching_up = False

    def before_device_use(self) -> None:
        if self._recorder.captured is None:
            self._kernels.find_variables()
        self.catch_up()

    def _hear(self, line: bytes) -> bool:
        """Says whether the runtime is to make the call."""
        done: Done = nothing_more
        with self._recorder.working():
            try:
                if line in (b"done", b"refused"):
                    self._recorder.lock.release()
                    # The emulator makes a graph's calls inside the one that launches it.
                    pending, self._pending = self._pending, nothing_more
                    (pending if line == b"done" else nothing_more)()
                else:
                    self.before_device_use()
                    done = self._read(line.removeprefix(b"before "))
            except Exception as error:  # Nothing could catch it above the extension's frames.
                self._recorder.error = self._recorder.error or error
            if done and line.startswith(b"before "):
                # Until it ends, as another thread would take its writes for those of host code.
                self._recorder.lock.acquire()
                self._pending = done
        return done is not None

    def _read(self, line: bytes) -> Done:
        kind, *words = line.decode().split()
        numbers = [int(word) for word in words if word[0] != "x"]
        data = [bytes.fromhex(word[1:]) for word in words if word[0] == "x"]
        if kind == "launch_graph":
            return self.graphs.launch(*numbers)
        if self.follow_capture and kind in ("begin_capture", "end_capture"):
            self.capture_count += kind == "begin_capture"
            self.follow_capture(kind == "begin_capture")
        elif kind in ("begin_capture", "end_capture", "instantiate"):
            getattr(self.graphs, kind)(*numbers)
        elif action := self._action(kind, numbers, data):
            return self._recorder.record(action)
        return nothing_more

    def _action(self, kind: Any, numbers: list[int], data: list[bytes]) -> Action | None:
        match kind, numbers:
            case "launch", [handle, stream, *shape] if handle in self._kernels.by_handle:
                kernel = self._kernels.by_handle[handle]
                return lambda recording: recording.launch(kernel, stream, shape, data)
            case "copy", [to, to_pitch, source, from_pitch, width, height, stream, is_download]:
                sides = ((to, to_pitch), (source, from_pitch), (width, height))
                return lambda recording: recording.copy(*sides, stream, bool(is_download), *data)
            case "fill", [*where, stream]:
                return lambda recording: recording.fill(where, stream)
            case "signal" | "wait" | "reach" | "join", _:
                return lambda recording: recording.order(kind, *numbers)
            case "finish", [stream]:
                return lambda recording: recording.order(kind, stream=stream)
            case "memset", [address]:
                return lambda recording: recording.after_memset(address)
            case "move", [address, byte_count, may_download]:
                pinning.unpin(address)
                return lambda recording: recording.move(address, byte_count, bool(may_download))
            case "pin", [address]:
                pinning.from_runtime.add(address)
            case "free", [address]:
                pinning.from_runtime.difference_update({address} - {pinning.SOME_TENSORS})
                return lambda recording: recording.forget(address)
            case "direct", [count] if is_vendor_function(name := data[0].decode()):
                self.library_calls[name] += count
                return lambda recording: recording.library_call(name, count)
            case "direct", _ if data[0].startswith(b"_Z"):
                # One of torch's own functions that wait. Its stream is not known.
                return lambda recording: recording.order("join")
            case "direct" | "lacks", _:
                self._launches.note_unsupported(f"a way to follow {data[0].decode()}")
        return None
