"""The dispatch mode that hands each operator to the recording of the current call."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ..tensors.addresses import unobserved
from ..tensors.nested import tensors_in
from ..tensors.operators import Observer
from .allocations import Allocations
from .arguments import CannotEncode
from .recording import Done, Recording, nothing_more
from .thread_stream import current_stream

Action = Callable[[Recording], Done]


class CallRecorder:
    def __init__(self, device: str, allocations: Allocations) -> None:
        self.recording: Recording | None = None
        self.captured: list[Action] | None = None
        """While a graph is captured, nothing runs. These are recorded each time it is launched."""
        self.obstacle: str | None = None
        """Something in the current call that a plan cannot hold."""
        self.error: BaseException | None = None
        """Raised while a call from native code was recorded."""
        self.before_operator: Callable[[Any, Any], None] = lambda _func, _args: None
        self.intercept: Callable[[Any, Any, dict[str, Any]], Any] | None = None
        """It takes the place of `operator` while the emulator captures a graph."""
        self._device = device
        self._allocations = allocations
        self.lock = threading.RLock()

    def mode(self) -> Observer:
        """Each thread that is to be recorded enters one."""
        return _Mode(self._see)

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        with self.lock, unobserved():
            yield

    def record(self, action: Action) -> Done:
        if self.captured is not None:
            self.captured.append(action)
        elif self.recording is not None:
            return action(self.recording)
        return nothing_more

    def _see(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        with self.working():
            self.before_operator(func, args)
            return (self.intercept or self.operator)(func, args, kwargs)

    def operator(
        self, func: Any, args: Any, kwargs: dict[str, Any], library: tuple[str, int] | None = None
    ) -> Any:
        """Runs it and records it, on the current stream."""
        if func is torch.ops.aten.copy_.default:
            # `deepcopy` and `torch.save` copy a whole storage, and the replay's has no gap.
            with self.working():
                counts = list(filter(None, map(self._allocations.bytes_before_gap, args[:2])))
                rows = [tensor[: min(counts)] for tensor in args[:2]] if counts else None
            if rows:
                self.operator(func, (*rows, *args[2:]), kwargs, library)
                return args[0]
        results: list[Any] = []

        def run() -> Any:
            if not results:
                results.append(func(*args, **kwargs))
                if self.captured is None:
                    is_in_lockstep = bool(self.recording and self.recording.is_in_lockstep)
                    self._allocations.leave_gaps_after(results, [args, kwargs], is_in_lockstep)
            return results[0]

        def action(recording: Recording) -> Done:
            recording.library = library
            try:
                results[:] = [recording.operator(func, args, kwargs, stream, run)]
            except CannotEncode as error:
                self.obstacle = f"{func} with {error}"
            finally:
                recording.library = None
            return None

        with self.working():
            stream = current_stream(self._device)
            self.record(action)
            for tensor in tensors_in(run()):
                self._allocations.remember(tensor)
            return run()


class _Mode(Observer):  # type: ignore[no-untyped-call]
    def __init__(self, operator: Callable[[Any, Any, dict[str, Any]], Any]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._operator = operator

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """A submission may compile a function while it is imported."""
        return True

    def run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        return self._operator(func, args, kwargs)
