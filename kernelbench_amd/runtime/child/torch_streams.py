"""torch orders streams and launches graphs from its own library, so its Python is wrapped."""

import functools
from typing import Any

import torch

from ..plans.call_recorder import CallRecorder, current_stream
from .device_calls import DeviceCalls


def follow_streams(recorder: CallRecorder, calls: DeviceCalls) -> None:
    def follow(owner: Any, name: str, action: Any) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def followed(*args: Any, **kwargs: Any) -> Any:
            result = original(*args, **kwargs)
            event = stream = 0
            if action != "join":
                given = (*args[1:], *kwargs.values(), None)[0]
                event, stream = id(args[0]), getattr(given, "cuda_stream", current_stream())
            with recorder.working():
                calls.catch_up()
                recorder.record(lambda recording: recording.order(action, event, stream))
            return result

        setattr(owner, name, followed)

    follow(torch.cuda.Event, "record", "signal")
    follow(torch.cuda.Event, "wait", "wait")
    for owner in (torch.cuda, torch.accelerator, torch.cuda.Event, torch.cuda.Stream):
        follow(owner, "synchronize", "join")
    for owner in (torch.cuda.Event, torch.cuda.Stream):
        follow(owner, "query", "join")


def follow_graphs(recorder: CallRecorder, calls: DeviceCalls) -> None:
    graph: Any = torch.cuda.CUDAGraph
    begin, end, replay = graph.capture_begin, graph.capture_end, graph.replay
    # A graph may be captured in a call that is not recorded, and launched in one that is.
    mode: Any = recorder.mode()

    def capture_begin(self: Any, *args: Any, **kwargs: Any) -> None:
        with recorder.working():
            calls.before_device_use()
            begin(self, *args, **kwargs)
        calls.graphs.begin_capture(current_stream())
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
            if done := calls.graphs.launch(id(self), current_stream()):
                replay(self)
                done()

    graph.capture_begin, graph.capture_end, graph.replay = capture_begin, capture_end, launch
