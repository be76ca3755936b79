"""The reference under the stopwatch: from its plan as a submission is, or else by calling it."""

from contextlib import suppress
from typing import Any

import torch

from ...failures import Failure
from ...runtime.plans.allocations import Allocations
from ...runtime.plans.call_recorder import CallRecorder
from ...runtime.plans.loaded_plan import LoadedPlan
from ...runtime.plans.playback import Playback
from ...runtime.plans.recording import Recording
from ...runtime.plans.timed_playback import TimedPlayback
from ...runtime.stopwatch import Clock, Stopwatch
from ...runtime.tensors.nested import output_tensors, tensors_in
from ..checks.expectation import Expectation
from ..checks.reference import Draw
from ..checks.trial import TrialRunner
from .baseline import CompiledBaseline

# An operator may make several launches.
_LAUNCHES_FOR_AN_OPERATOR, _MOST_LAUNCHES_AHEAD = 2, 200


def launches_ahead(operator_count: int) -> int:
    """How many to hold the card for, while the host queues a direct call."""
    return min(_LAUNCHES_FOR_AN_OPERATOR * operator_count, _MOST_LAUNCHES_AHEAD)


class TimedReference:
    def __init__(self, runner: TrialRunner, operator_count: int, is_compiled: bool) -> None:
        self.latest_ms = 0.0
        self._runner = runner
        self._reference = runner.reference
        self._stopwatch = Stopwatch()
        self._launches = launches_ahead(operator_count)
        self._compiled = CompiledBaseline(self._reference.model) if is_compiled else None
        self._playback: TimedPlayback | None = None
        self._is_recorded = is_compiled

    def warm_up(self, inputs: list[Any], draw: Draw) -> list[torch.Tensor]:
        """Gives the eager model's outputs, and drops a plan that does not give the same."""
        reference = self._reference
        if not self._is_recorded:
            self._is_recorded = True
            with suppress(Failure), reference.rewound(reference.state()):
                self._playback = self._recorded(draw)
        replayed = self.run(inputs, draw, "wall")
        if self._playback is None:
            return replayed
        state = reference.state()
        outputs = reference.run(reference.inputs(draw), draw)  # The plan may have written to them.
        expectation = Expectation(reference, draw, state, outputs, self._runner.tolerances)
        if not expectation.accepts_plainly(replayed):
            self._playback = None
        return outputs

    def run(self, inputs: list[Any], draw: Draw, clock: Clock = "device") -> list[torch.Tensor]:
        reference = self._reference
        if self._compiled:
            # It gets inputs of its own, as forward may write to them.
            self._call(self._compiled.forward, reference.inputs(draw), draw, clock)
            return reference.run(inputs, draw)
        if self._playback:
            # Other values may give other shapes. A fault of the task's own will show again below.
            with suppress(Failure), reference.running(draw):
                outputs, self.latest_ms = self._playback.run(tensors_in(inputs), clock)
                return reference.outputs_of(outputs)
            self._playback, inputs = None, reference.inputs(draw)
        return reference.outputs_of(self._call(reference.forward, inputs, draw, clock))

    def _call(self, forward: Any, inputs: list[Any], draw: Draw, clock: Clock) -> Any:
        results: list[Any] = []
        lap = (lambda: results.append(forward(inputs)), self._launches)
        with self._reference.running(draw):
            self.latest_ms = self._stopwatch.time_ms([lap], clock)
        return results[0]

    def _recorded(self, draw: Draw) -> TimedPlayback | None:
        reference, inputs = self._reference, self._reference.inputs(draw)
        allocations = Allocations("cuda", None)
        recorder = CallRecorder("cuda", allocations)
        recording = recorder.recording = Recording("cuda", allocations, lambda _stream: False)
        recording.begin(inputs)
        with reference.running(draw):
            with recorder.mode():
                result = reference.forward(inputs)
            recording.end(output_tensors(result, "cuda"))
            del result
            if recorder.obstacle:
                return None
            loaded = LoadedPlan("cuda", None, may_compute_on_host=False)
            loaded.extend(recording.plan, recording.buffers.data.__getitem__)
            Playback(loaded, tensors_in(inputs)).run_all()
        # What its host code does with a value that it reads back is not in the plan.
        return None if loaded.returns_to_host else TimedPlayback(loaded, self._stopwatch)
