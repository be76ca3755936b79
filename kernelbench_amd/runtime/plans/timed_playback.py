"""Runs a loaded plan under the stopwatch. The reference's plan and the submission's both do."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from ..stopwatch import Clock, Lap, Stopwatch
from .loaded_plan import LoadedPlan
from .playback import Playback
from .steps import Copy, Fill, KernelLaunch, OperatorCall, Read, StreamOrder

# A runtime's queue holds about a thousand commands, and one operator may make several.
_STEPS_IN_A_LAP = 128
_MOST_STREAMS = 64


class TimedPlayback:
    def __init__(self, loaded: LoadedPlan, stopwatch: Stopwatch) -> None:
        """The plan has been run once, which shows the steps that only host code needs."""
        self._loaded = loaded
        self._stopwatch = stopwatch
        steps = loaded.plan.steps
        freed = loaded.last_uses()

        def is_for_host_code(index: int) -> bool:
            step = steps[index]
            if not isinstance(step, OperatorCall) or index not in loaded.returns_to_host:
                return isinstance(step, Read)
            is_unused = all(view.buffer in freed.get(index, ()) for view in step.results or ())
            return not loaded.returns_to_host[index] or (step.results is not None and is_unused)

        self._indices = [index for index in range(len(steps)) if not is_for_host_code(index)]
        self._streams: dict[int, Any] = {0: torch.cuda.default_stream()}
        for number in sorted({getattr(step, "stream", 0) for step in steps} - {0})[:_MOST_STREAMS]:
            is_blocking = number in loaded.plan.blocking_streams
            modules = loaded.modules
            new: Any = torch.cuda.Stream
            self._streams[number] = modules.driver.new_stream(is_blocking) if modules else new()
        self._events: dict[int, Any] = {}
        # Another stream might still use memory that this one has given back.
        self._last_uses = freed if len(self._streams) == 1 else {}

    def run(self, inputs: list[torch.Tensor], clock: Clock) -> tuple[list[torch.Tensor], float]:
        playback = self._playback(inputs)
        queue = self._queue if len(self._streams) == 1 else self._queue_on_streams
        laps = [self._lap(queue, playback, part) for part in _parts(self._indices)]
        time_ms = self._stopwatch.time_ms(laps, clock)
        return playback.outputs(), time_ms

    def own_and_other_ms(self, inputs: list[torch.Tensor]) -> tuple[float, float]:
        """With every step on one stream, one after the other."""
        self._loaded.restore()
        playback, laps, are_own = self._playback(inputs), [], []
        for is_own, group in itertools.groupby(self._attributed(), key=lambda pair: pair[1]):
            for part in _parts([index for index, _ in group]):
                laps.append(self._lap(self._queue, playback, part))
                are_own.append(is_own)
        times_ms = self._stopwatch.device_ms(laps)
        own_ms = sum(itertools.compress(times_ms, are_own))
        return own_ms, sum(times_ms) - own_ms

    def _attributed(self) -> list[tuple[int, bool]]:
        """A step that gives the card nothing to do goes with the latest one that does."""
        steps, modules = self._loaded.plan.steps, self._loaded.modules
        libraries = modules.of_libraries if modules else ()
        owners = {
            index: isinstance(step, KernelLaunch) and step.module not in libraries
            for index in self._indices
            if isinstance(step := steps[index], KernelLaunch | OperatorCall | Copy | Fill)
        }
        is_own = next(iter(owners.values()), False)
        return [(index, is_own := owners.get(index, is_own)) for index in self._indices]

    def _playback(self, inputs: list[torch.Tensor]) -> Playback:
        if self._loaded.modules:
            self._loaded.modules.driver.unpin_cache()
        return Playback(self._loaded, inputs)

    def _lap(self, queue: Any, playback: Playback, indices: Sequence[int]) -> Lap:
        return partial(queue, playback, indices), len(indices) + len(self._streams) - 1

    def _queue(self, playback: Playback, indices: Sequence[int]) -> None:
        for index in indices:
            playback.run(index)
            playback.free(self._last_uses.get(index, []))

    def _queue_on_streams(self, playback: Playback, indices: Sequence[int]) -> None:
        default, *others = self._streams.values()
        self._make_wait(others, [default])
        try:
            for index in indices:
                step = self._loaded.plan.steps[index]
                stream = self._streams.get(getattr(step, "stream", 0), default)
                if isinstance(step, StreamOrder):
                    self._order(step, stream)
                else:
                    torch.cuda.set_stream(stream)
                    playback.run(index)
        finally:
            torch.cuda.set_stream(default)
        # No work can hide on a stream that the plan never joins.
        self._make_wait([default], others)

    def _order(self, step: StreamOrder, stream: Any) -> None:
        default, *others = self._streams.values()
        if step.action == "signal":
            self._events[step.event] = stream.record_event()
        elif step.action == "wait" and step.event in self._events:
            stream.wait_event(self._events[step.event])
        elif step.action == "reach" and step.event in self._events:
            for waiting in self._streams.values():
                waiting.wait_event(self._events[step.event])
        elif step.action == "finish":
            self._make_wait(list(self._streams.values()), [stream])
        elif step.action == "join":
            self._make_wait([default], others)
            self._make_wait(others, [default])

    def _make_wait(self, waiting: Sequence[Any], awaited: Sequence[Any]) -> None:
        for event in [stream.record_event() for stream in awaited]:
            for stream in waiting:
                stream.wait_event(event)


def _parts(indices: list[int]) -> list[list[int]]:
    return [indices[at : at + _STEPS_IN_A_LAP] for at in range(0, len(indices), _STEPS_IN_A_LAP)]
