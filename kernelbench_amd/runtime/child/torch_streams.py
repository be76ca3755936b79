"""torch orders streams and launches graphs from its own library, so its Python is wrapped."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch

from ..plans.call_recorder import Action, CallRecorder
from ..plans.pinning import is_pinned, pin
from ..plans.recording import Recording
from ..plans.thread_stream import current_stream
from .captured_work import CapturedWork
from .device_calls import DeviceCalls


def follow_streams(recorder: CallRecorder, calls: DeviceCalls) -> None:
    def follow(owner: Any, name: str, action: Any) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def followed(*args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            event = stream = 0
            if owner is torch.cuda.Event:
                given = (*args[1:], *kwargs.values(), None)[0]
                event, stream = args[0].cuda_event, _handle_of(given) if action != "reach" else 0
            elif owner is torch.cuda.Stream:
                stream = args[0].cuda_stream
            if result is not False:  # A query that finds work unfinished has waited for nothing.
                _record(recorder, calls, lambda recording: recording.order(action, event, stream))
            return result

        setattr(owner, name, followed)

    follow(torch.cuda.Event, "record", "signal")
    follow(torch.cuda.Event, "wait", "wait")
    for owner in (torch.cuda, torch.accelerator):
        follow(owner, "synchronize", "join")
    for name in ("synchronize", "query"):
        follow(torch.cuda.Event, name, "reach")
        follow(torch.cuda.Stream, name, "finish")


def follow_transfers(recorder: CallRecorder, calls: DeviceCalls, captured: CapturedWork) -> None:
    """On the cpu target these run no operator, but on a card the host waits in them."""

    def follow(name: str, destination: Callable[..., str | None]) -> None:
        original = getattr(torch.Tensor, name)

        @functools.wraps(original)
        def followed(tensor: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
            caller = sys._getframe(1).f_globals.get("__name__", "")
            is_submissions = caller.partition(".")[0] not in ("torch", "kernelbench_amd")
            to = destination(*args, **kwargs) if is_submissions else None
            if to == "cpu" and not _is_non_blocking(*args, **kwargs) and not is_pinned(tensor):
                captured.before_read(f"{name}()", [tensor])
            if to == "cpu" and _is_non_blocking(*args, **kwargs) and not is_pinned(tensor):
                # As on a card, the values go to new pinned memory, and the host does not wait.
                values = original(tensor, *args, **kwargs)
                return pin(torch.empty_like(values)).copy_(values, non_blocking=True)
            if to:
                move = Recording.download if to == "cpu" else Recording.upload
                _record(recorder, calls, lambda recording: move(recording, tensor))
            return original(tensor, *args, **kwargs)

        setattr(torch.Tensor, name, followed)

    for name in ("cpu", "tolist"):
        follow(name, lambda *_, **__: "cpu")
    follow("cuda", lambda *_, **__: "cuda")
    follow("to", _device_named)


def _device_named(*args: Any, **kwargs: Any) -> str | None:
    device = kwargs.get("device", args[0] if args else None)
    if isinstance(device, str | torch.device):
        return str(device).partition(":")[0]
    return "cuda" if isinstance(device, int | torch.Tensor) else None


def _is_non_blocking(*args: Any, non_blocking: bool = False, **_: Any) -> bool:
    return next((value for value in args if isinstance(value, bool)), non_blocking)


def _handle_of(stream: Any) -> int:
    if stream is None or isinstance(stream, torch.cuda.Stream):
        return current_stream("cuda") if stream is None else int(stream.cuda_stream)
    # A torch.Stream does not show its handle.
    fields = {name: getattr(stream, name) for name in ("stream_id", "device_index", "device_type")}
    return int(torch.cuda.Stream(**fields).cuda_stream)  # type: ignore[no-untyped-call]


def _record(recorder: CallRecorder, calls: DeviceCalls, action: Action) -> None:
    with recorder.working():
        calls.catch_up()
        recorder.record(action)


def follow_graphs(recorder: CallRecorder, calls: DeviceCalls) -> None:
    graph: Any = torch.cuda.CUDAGraph
    begin, end, replay = graph.capture_begin, graph.capture_end, graph.replay
    # A graph may be captured in a call that is not recorded, and launched in one that is.
    mode: Any = recorder.mode()

    def capture_begin(self: Any, *args: Any, **kwargs: Any) -> None:
        with recorder.working():
            calls.before_device_use()
            begin(self, *args, **kwargs)
        calls.graphs.begin_capture(current_stream("cuda"))
        mode.__enter__()

    def capture_end(self: Any) -> None:
        mode.__exit__(None, None, None)
        with recorder.working():
            calls.catch_up()
            calls.graphs.end_capture(id(self))
            end(self)

    def launch(self: Any) -> None:
        with recorder.working():
            calls.before_device_use()
            if done := calls.graphs.launch(id(self), current_stream("cuda")):
                replay(self)
                done()

    graph.capture_begin, graph.capture_end, graph.replay = capture_begin, capture_end, launch
