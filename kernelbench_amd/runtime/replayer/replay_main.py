"""The replay process: runs plans, and counts, traces and times what they do.

It loads a submission's device code and none of its host code, so the judge believes its replies.
"""

import math
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from ...files.text import describe_exception, shorten
from ...targets.kernel_names import demangled
from ..card_warm_up import warm_up_card
from ..gpu_runtime import card_state
from ..plans.driver import Driver
from ..plans.loaded_plan import LoadedPlan, Modules
from ..plans.plan_file import PlanFile
from ..plans.playback import Playback
from ..plans.precedence import Precedence
from ..plans.steps import Argument, CannotReplay, Interpret, Keep, KernelLaunch, Plan, View
from ..plans.stream_work import work_in_question
from ..plans.timed_playback import TimedPlayback
from ..protocol import (
    Attach,
    BeginLockstep,
    Detach,
    LoadPlan,
    PlanPlace,
    Prepare,
    ReplayDelayed,
    ReplayPlan,
    ReplayStaggered,
    RunPiece,
    StagedCall,
    TimeSteps,
)
from ..sandbox.channel import Channel
from ..sanitizer import Sanitizer
from ..staging import Staging
from ..stopwatch import Stopwatch
from ..tensors.global_state import set_tf32
from ..tensors.nested import tensors_in
from ..tensors.value_trace import ValueTrace
from .delayed_playback import DelayedPlayback
from .disclosure import Disclosure
from .staggered_playback import StaggeredPlayback

_MOST_ARGUMENT_VALUES = 1 << 18
_ADDRESSES = range(1 << 40, 1 << 48)


def serve(channel: Channel) -> None:
    (setup, code_folder, families), (meter, plan_file) = channel.receive_request()
    replayer = _Replayer(setup, code_folder, meter, plan_file)
    handlers: dict[type, Callable[[Any, list[int]], dict[str, Any]]] = {
        Attach: replayer.staging.attach,
        Detach: replayer.staging.detach,
        LoadPlan: replayer.load,
        ReplayPlan: replayer.run,
        ReplayDelayed: replayer.run_delayed,
        ReplayStaggered: replayer.run_staggered,
        BeginLockstep: replayer.begin_lockstep,
        RunPiece: replayer.run_piece,
        TimeSteps: replayer.time_steps,
    }
    torch.set_grad_enabled(False)
    if setup.device == "cuda":
        warm_up_card(families)
    channel.send_reply({"kind": "ready"})
    while True:
        request, descriptors = channel.receive_request()
        try:
            reply = {"kind": "done", **handlers[type(request)](request, descriptors)}
        except BaseException as error:
            message = str(error) if isinstance(error, CannotReplay) else describe_exception(error)
            reply = {"kind": "error", "message": shorten(message.partition("\n")[0], 500)}
            reply |= card_state() if setup.device == "cuda" else {}
            reply |= {"is_card_full": True} if isinstance(error, torch.OutOfMemoryError) else {}
        channel.send_reply(reply | (replayer.sanitizer.report() if replayer.sanitizer else {}))


class _Replayer:
    def __init__(self, setup: Prepare, code_folder: Path, meter: int, plan_file: int) -> None:
        self._setup = setup
        self.sanitizer = Sanitizer(setup, meter, True) if setup.device == "cpu" else None
        self.staging = Staging(setup, self.sanitizer)
        self._plan_file = PlanFile(plan_file)
        self._modules = Modules(Driver(setup.device, setup.support), code_folder)
        self._staggered = Modules(self._modules.driver, code_folder, prefers_staggered=True)
        self._loaded = LoadedPlan(setup.device, self._modules, False)
        self._stopwatch: Stopwatch | None = None
        self._timed: TimedPlayback | None = None
        self._inputs: list[torch.Tensor] = []
        self._triton: Any = None
        set_tf32(setup.tf32)

    def load(self, request: LoadPlan, _descriptors: list[int]) -> dict[str, Any]:
        self._start_plan(request.may_compute_on_host, request.is_staggered)
        self._extend(request.place)
        return {
            "has_offset_pointers": _has_offset_pointers(self._loaded.plan),
            "launch_shapes": _launch_shapes(self._loaded.plan),
            "stream_work": work_in_question(self._loaded.plan),
        }

    def run(self, request: ReplayPlan, _descriptors: list[int]) -> dict[str, Any]:
        self._inputs = tensors_in(self.staging.begin(request.call))
        if request.clock:
            outputs, time_ms = self._timed_playback().run(self._inputs, request.clock)
            return {"time_ms": time_ms, **self.staging.end(request.call, outputs)}
        self._loaded.restore()
        playback, trace = self._traced_playback(request)
        playback.run_all()
        return self._report(request.call, playback, trace)

    def run_delayed(self, request: ReplayDelayed, _descriptors: list[int]) -> dict[str, Any]:
        self._inputs = tensors_in(self.staging.begin(request.call))
        self._loaded.restore()
        interpret = self._interpret if self.sanitizer else None
        playback = DelayedPlayback(self._loaded, self._inputs, request.call.poison_byte, interpret)
        outputs, host_reads = playback.run_delayed(Precedence(self._loaded.plan), request.delay)
        return {"host_reads": host_reads, **self.staging.end(request.call, outputs)}

    def run_staggered(self, request: ReplayStaggered, _descriptors: list[int]) -> dict[str, Any]:
        call = request.call
        self._inputs = tensors_in(self.staging.begin(call))
        self._loaded.restore()
        playback = StaggeredPlayback(self._loaded, self._inputs, call.poison_byte, request.order)
        playback.run_all()
        return self.staging.end(call, playback.outputs())

    def begin_lockstep(self, request: BeginLockstep, _descriptors: list[int]) -> dict[str, Any]:
        self._start_plan(may_compute_on_host=True)
        self._inputs = tensors_in(self.staging.begin(request.call))
        playback, trace = self._traced_playback(request)
        disclosure = Disclosure(self._loaded, playback, trace, request.hidden, request.budget_bytes)
        self._lockstep = (request.call, playback, trace, disclosure)
        return {}

    def run_piece(self, request: RunPiece, _descriptors: list[int]) -> dict[str, Any]:
        call, playback, trace, disclosure = self._lockstep
        steps, told = self._loaded.plan.steps, {}
        first = len(steps)
        self._extend(request.place)
        self._loaded.restore(first)
        for index in range(first, len(steps)):
            disclosure.before(steps[index])
            told = disclosure.after(steps[index], playback.run(index))
        if not request.is_last:
            return {"told": told}
        del self._lockstep
        values = _argument_values(self._loaded.plan) if call.is_muted else []
        return self._report(call, playback, trace) | {"argument_values": values}

    def time_steps(self, _request: TimeSteps, _descriptors: list[int]) -> dict[str, Any]:
        # The first may still have to allocate.
        runs = [self._timed_playback().own_and_other_ms(self._inputs) for _ in range(2)]
        own_ms, other_ms = min(runs, key=sum)
        return {"own_ms": own_ms, "other_ms": other_ms}

    def _start_plan(self, may_compute_on_host: bool, is_staggered: bool = False) -> None:
        self._timed, modules = None, self._staggered if is_staggered else self._modules
        self._loaded = LoadedPlan(self._setup.device, modules, may_compute_on_host)

    def _extend(self, place: PlanPlace) -> None:
        piece = self._plan_file.read(place)
        self._loaded.extend(piece, lambda number: self._plan_file.bytes_at(*piece.data[number]))
        torch.backends.cudnn.benchmark = piece.tunes_convolutions

    def _traced_playback(self, request: ReplayPlan | BeginLockstep) -> tuple[Playback, ValueTrace]:
        trace, interpret = ValueTrace(), self._interpret if self.sanitizer else None
        conditions = (
            request.call.poison_byte,
            request.call.is_muted,
            interpret,
            request.spares_forward,
        )
        return Playback(self._loaded, self._inputs, trace, *conditions), trace

    def _timed_playback(self) -> TimedPlayback:
        self._stopwatch = self._stopwatch or Stopwatch()
        self._timed = self._timed or TimedPlayback(self._loaded, self._stopwatch)
        return self._timed

    def _interpret(self, step: Interpret, tensor_of: Callable[[View], torch.Tensor]) -> None:
        from .triton_replay import TritonReplay

        assert self.sanitizer is not None
        self._triton = self._triton or TritonReplay(self.sanitizer, self._setup.arch)
        self._triton.launch(step, tensor_of)

    def _report(self, call: StagedCall, playback: Playback, trace: ValueTrace) -> dict[str, Any]:
        outputs = playback.outputs()
        returned = [trace.part_of(trace.value_of(tensor), tensor) for tensor in outputs]
        return {
            **self.staging.end(call, outputs),
            "kernels": playback.kernels,
            "library_calls": playback.library_calls,
            "uses": trace.uses,
            "forward_part": playback.forward_part and vars(playback.forward_part),
            "values": trace.values if trace.is_complete else [],
            "returned": returned if trace.is_complete else [],
        }


def _launch_shapes(plan: Plan) -> list[tuple[str, int, int]]:
    launches = (step for step in plan.steps if isinstance(step, KernelLaunch))
    shapes = {(step.kernel, step.lds_bytes, math.prod(step.block)) for step in launches}
    return [(demangled(name), lds_bytes, threads) for name, lds_bytes, threads in shapes]


def _launch_arguments(plan: Plan) -> list[Argument]:
    launches = (step for step in plan.steps if isinstance(step, KernelLaunch))
    return [argument for launch in launches for argument in launch.arguments]


def _has_offset_pointers(plan: Plan) -> bool:
    """An address for which the recorder has found no buffer counts as one."""
    pointers = [p for step in plan.steps if isinstance(step, Keep) for p in step.pointers]
    for argument in _launch_arguments(plan):
        data = bytes.fromhex(argument.hexadecimal)
        words = memoryview(data[: len(data) // 8 * 8]).cast("Q")
        if sum(word in _ADDRESSES for word in words) > len(argument.pointers):
            return True
        pointers += argument.pointers
    return any(pointer.offset_bytes for pointer in pointers)


def _argument_values(plan: Plan) -> list[float]:
    """All that host code may have meant as a floating-point number in its launches."""
    values: set[float] = set()
    for data in (bytes.fromhex(argument.hexadecimal) for argument in _launch_arguments(plan)):
        for letter, size in (("f", 4), ("d", 8)):
            values.update(struct.unpack_from(f"<{len(data) // size}{letter}", data))
    return sorted(filter(math.isfinite, values))[:_MOST_ARGUMENT_VALUES]
