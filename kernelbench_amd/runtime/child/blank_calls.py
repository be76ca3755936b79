"""The constructor and two calls on blank tensors, as one plan."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import torch

from ..gradient_protocol import ForwardPart
from ..plans.arguments import CannotEncode, views_in
from ..plans.loaded_plan import buffers_of
from ..plans.steps import Interpret, KernelLaunch, OperatorCall, Step, View
from ..protocol import Construct
from ..sampling_protocol import RecordBlank
from ..tensors.nested import map_leaves, output_tensors
from .blank_run import BlankRecording, CannotBlank, HostReads, blank
from .calls import Caller
from .library_memory import StrayAccess


@dataclass
class _Call:
    first_step: int
    first_use: int
    outputs: list[View]
    forward_part: ForwardPart | None = None


def record_blank(
    caller: Caller, request: RecordBlank, construct: Callable[[Construct], Any]
) -> dict[str, Any]:
    """The first call may pack weights or check itself, so the second shows the usual path."""
    recorder, recording = caller.recorder, BlankRecording(caller.allocations, caller.is_blocking)
    plan, calls = recording.plan, list[_Call]()
    is_cached = False
    with recorder.working():
        inputs = map_leaves(torch.Tensor, blank, request.inputs)
        caller.device_calls.before_device_use()
        recording.add_inputs(inputs)
    recorder.recording = recording
    try:
        with HostReads(recording):
            model = construct(request.construct)
            with recorder.working():
                is_module = isinstance(model, torch.nn.Module)
                recording.add_parameters(torch.nn.Module.parameters(model) if is_module else [])
            while len(calls) < 2 and recording.sure_steps is None:
                calls.append(_Call(len(plan.steps), len(recording.uses), []))
                calls[-1].outputs = _call(caller, recording, model, inputs)
                calls[-1].forward_part = _forward_part(recording, calls[-1])
            if len(calls) == 2 and recording.sure_steps is None:
                is_cached = _is_cached(caller, recording, model, request.inputs, calls)
    except (CannotBlank, CannotEncode):
        recording.doubt_the_rest()
    except Exception:
        if recording.sure_steps is None:
            raise
    finally:
        recorder.recording = None
    if isinstance(recorder.error, StrayAccess) and recording.sure_steps is None:
        raise recorder.error
    if recorder.error or recorder.obstacle:
        recording.sure_steps = 0
    recording.doubt_all_if_touched()
    judged = calls[-1] if calls else _Call(len(plan.steps), len(recording.uses), [])
    path, uses = _path(plan.steps[judged.first_step :]), recording.uses[judged.first_use :]
    if len(calls) == 2 and path == _path(plan.steps[calls[0].first_step : judged.first_step]):
        del plan.steps[judged.first_step :]
        judged = calls[0]
    plan.outputs = judged.outputs
    with recorder.working():
        place = caller.plan_file.write(*recording.take_piece())
    return {
        "piece": place,
        "first_step": judged.first_step,
        "sure_steps": recording.sure_steps,
        "has_returned": bool(judged.outputs) and not (recorder.error or recorder.obstacle),
        "peak_bytes": _peak_bytes(plan.steps, recording.byte_counts),
        "is_cached": is_cached,
        "is_second_call": len(calls) == 2 and judged is calls[1],
        "recorded_launches": _launch_count(plan.steps[judged.first_step :]),
        "uses": uses,
        "forward_part": judged.forward_part and vars(judged.forward_part),
        "steps": sorted(set(path)),
        "tf32_operator": caller.tf32_operator,
    }


def _call(caller: Caller, recording: BlankRecording, model: Any, inputs: list[Any]) -> list[View]:
    written = caller.written_among(inputs)
    with torch.no_grad(), caller.observing():
        output = (caller.invoke(model, inputs), written)
    with caller.recorder.working():
        caller.device_calls.catch_up()
        return [recording.view_of(tensor, []) for tensor in output_tensors(output, "cpu")]


def _forward_part(recording: BlankRecording, call: _Call) -> ForwardPart | None:
    if (end := recording.plan.backward_from) is None:
        return None
    launches = _launch_count(recording.plan.steps[call.first_step : end])
    return ForwardPart(launches, recording.forward_use_count - call.first_use, Counter())


def _is_cached(
    caller: Caller, recording: BlankRecording, model: Any, shapes: list[Any], calls: list[_Call]
) -> bool:
    """A first call may do more than the second. One on other tensors has no reason to, unless it
    captures a graph for their addresses.
    """
    steps, (first, second) = recording.plan.steps, (call.first_step for call in calls)
    if _path(steps[first:second]) == _path(steps[second:]):
        return False
    step_count, use_count = len(steps), len(recording.uses)
    with caller.recorder.working():
        others = map_leaves(torch.Tensor, blank, shapes)
    capture_count = caller.device_calls.capture_count
    try:
        _call(caller, recording, model, others)
        if caller.device_calls.capture_count > capture_count:
            return False
        launches = [_launch_count(part) for part in (steps[second:step_count], steps[step_count:])]
        uses = (use_count - calls[1].first_use, len(recording.uses) - use_count)
        return launches[1] > launches[0] or uses[1] > uses[0]
    finally:
        del steps[step_count:], recording.uses[use_count:]


def _launch_count(steps: list[Step]) -> int:
    return sum(isinstance(step, KernelLaunch | Interpret) for step in steps)


def _peak_bytes(steps: list[Step], byte_counts: dict[int, int]) -> int:
    """As if each buffer were freed straight after its last use."""
    uses = [(index, buffer) for index, step in enumerate(steps) for buffer in buffers_of(step)]
    changes = [0] * (len(steps) + 1)
    for buffer, index in {buffer: index for index, buffer in reversed(uses)}.items():
        changes[index] += byte_counts.get(buffer, 0)
    for buffer, index in {buffer: index for index, buffer in uses}.items():
        changes[index + 1] -= byte_counts.get(buffer, 0)
    return max(accumulate(changes))


def _path(steps: list[Step]) -> list[str]:
    names = []
    for step in steps:
        match step:
            case KernelLaunch():
                names.append(torch._C._demangle(step.kernel))
            case Interpret():
                names.append(step.function["source"].partition("(")[0])
            case OperatorCall():
                names.append(" ".join([step.name, *(v.dtype for v in views_in(step.arguments))]))
    return names
