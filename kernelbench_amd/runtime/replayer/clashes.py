"""Poisons memory that two steps both change, if a card could run them at the same time.

Either order of two such steps may be right, as when each adds to one tensor, or when two streams
share a workspace. Whether the poison reaches the output decides, as with the sanitizer's races.
"""

import contextlib
import ctypes
from collections.abc import Iterator

import torch

from ..plans.loaded_plan import LoadedPlan, buffers_of
from ..plans.playback import Playback
from ..plans.precedence import HOST, Precedence
from ..plans.steps import Interpret, KernelLaunch, OperatorCall, Step
from ..plans.thread_stream import loaded_emulator
from ..tensors.addresses import bytes_in

_NO_WRITER = -1
# On a card these update their operand with atomics.
_ATOMIC_OPERATORS = ("index_add_", "index_reduce_", "scatter_add_", "scatter_reduce_", "put_")


class Clashes:
    def __init__(self, loaded: LoadedPlan, playback: Playback, precedence: Precedence) -> None:
        self._loaded = loaded
        self._playback = playback
        self._precedence = precedence
        self._has_atomics = ctypes.c_bool.in_dll(loaded_emulator(), "kb_has_stored_atomically")
        self._atomic_steps: set[int] = set()
        self._writers: dict[int, torch.Tensor] = {}
        """By buffer, the step that last changed each byte."""
        streams: dict[int, set[int]] = {}
        for index in range(len(loaded.plan.steps)):
            for buffer in self._buffers_of(index):
                streams.setdefault(buffer, set()).add(precedence.streams[index])
        self._shared = {buffer for buffer, users in streams.items() if len(users) > 1}

    @contextlib.contextmanager
    def watching(self, index: int) -> Iterator[None]:
        storages = self._playback.buffers
        used = self._buffers_of(index) & self._shared & storages.keys()
        before = {buffer: bytes_in(storages[buffer]).clone() for buffer in used}
        self._has_atomics.value = False
        yield
        if self._has_atomics.value or _is_atomic(self._loaded.plan.steps[index]):
            self._atomic_steps.add(index)
        for buffer, old in before.items():
            new = bytes_in(storages[buffer])
            if len(new) != len(old):
                self._writers.pop(buffer, None)
            elif not torch.equal(new, old):
                self._note_changes(index, buffer, new != old)

    def _buffers_of(self, index: int) -> set[int]:
        step = self._loaded.plan.steps[index]
        if self._precedence.streams[index] == HOST:
            return set()
        in_tables = self._loaded.in_tables if isinstance(step, KernelLaunch | Interpret) else ()
        return {*buffers_of(step), *in_tables}

    def _note_changes(self, index: int, buffer: int, is_changed: torch.Tensor) -> None:
        if buffer not in self._writers:
            self._writers[buffer] = torch.full(is_changed.shape, _NO_WRITER, dtype=torch.int32)
        writers = self._writers[buffer]
        for writer in torch.unique(writers[is_changed]).tolist():
            is_safe = writer == _NO_WRITER or {writer, index} <= self._atomic_steps
            if not (is_safe or self._precedence.precedes(writer, index)):
                self._poison(buffer, (is_changed & (writers == writer)).nonzero().flatten())
        writers[is_changed] = index

    def _poison(self, buffer: int, places: torch.Tensor) -> None:
        """Whole elements, as poison in the low byte of a number would pass for rounding."""
        data = bytes_in(self._playback.buffers[buffer])
        size = self._playback.whole(buffer).element_size()
        for byte in range(size):
            data[(places // size * size + byte).clamp(max=len(data) - 1)] = 0xFF


def _is_atomic(step: Step) -> bool:
    if isinstance(step, Interpret):
        return "atomic_" in str(step.function)  # The interpreter does not say what it has run.
    return isinstance(step, OperatorCall) and step.name in _ATOMIC_OPERATORS
