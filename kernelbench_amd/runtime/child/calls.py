"""One call of the submission's forward, and its plan."""

import contextlib
import sys
import threading
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import torch

from ..defences import Defence
from ..gradient_protocol import ForwardPart
from ..plans.allocations import Allocations
from ..plans.arguments import CannotEncode
from ..plans.call_recorder import CallRecorder
from ..plans.driver import Driver
from ..plans.plan_file import PlanFile
from ..plans.recording import Recording
from ..plans.steps import KernelLaunch, OperatorCall, Plan
from ..plans.withholding import WithholdingRecording
from ..protocol import CallForward, ExportPlan, Prepare, Told
from ..sandbox.channel import Channel
from ..staging import RAW, Staging
from ..tensors.autograd_tasks import AutogradInside
from ..tensors.both_passes import BothPasses, MalformedResult
from ..tensors.global_state import is_tf32_on
from ..tensors.nested import leaves, map_leaves, output_tensors, tensors_in
from ..tensors.operators import CONVOLUTION, PRODUCT, family, operator_name
from .device_calls import DeviceCalls
from .kernel_times import profiled
from .launches import Launches
from .loaded_kernels import LoadedKernels


class Caller:
    def __init__(
        self, setup: Prepare, channel: Channel, plan_file: int, staging: Staging, launches: Launches
    ) -> None:
        self._setup = setup
        self._channel = channel
        self.plan_file = PlanFile(plan_file)
        self._staging = staging
        self.written_among = staging.written_among
        self._launches = launches
        self._driver = Driver(setup.device, setup.support)
        self.is_blocking = self._driver.is_blocking
        self.allocations = Allocations(setup.device, self._driver)
        self.recorder = CallRecorder(setup.device, self.allocations)
        self.kernels = LoadedKernels(launches.hooks, setup.device, self.allocations)
        self.device_calls = DeviceCalls(self.recorder, launches, self.kernels)
        self.recorder.before_operator = self._before_operator
        self._latest: Recording | None = None
        self.tf32_operator: str | None = None
        self.autograd_inside: AutogradInside | None = None
        self._forward_part: ForwardPart | None = None
        self._mutes_backward = False
        self._follow_threads()

    def begin_backward(self) -> None:
        log, calls = self._launches.log, self.device_calls
        with self.recorder.working():
            calls.catch_up()
            if recording := self.recorder.recording:
                recording.plan.backward_from = len(recording.plan.steps)
                recording.forward_use_count = len(recording.uses)
        use_count = recording.forward_use_count if recording else 0
        self._forward_part = ForwardPart(log.count, use_count, calls.library_calls.copy())
        log.muted = self._mutes_backward

    @contextlib.contextmanager
    def observing(self) -> Iterator[None]:
        """The kernels that torch.compile writes are PyTorch's work too, and would not be seen."""
        with contextlib.ExitStack() as stack:
            if "torch._dynamo" in sys.modules:
                stack.enter_context(torch.compiler.set_stance("force_eager"))
            stack.enter_context(self.recorder.mode())
            yield

    @torch.no_grad()
    def call(self, model: Any, request: CallForward) -> dict[str, Any]:
        self.forget_plan()
        recorder, log, plan_file_end = self.recorder, self._launches.log, self.plan_file.end
        inputs = self._staging.begin(request.call, partial(self._if_timed, request, "waiting"))
        with recorder.working():
            self.device_calls.before_device_use()
            recording = self._new_recording(request, inputs)
        self._launches.reset()
        self.device_calls.library_calls.clear()
        self.tf32_operator = recorder.obstacle = recorder.error = None
        recorder.recording, self._mutes_backward = recording, request.call.is_muted
        log.muted = request.call.is_muted and not request.spares_forward
        try:
            written = self.written_among(inputs)
            output, reply = self._run(model, inputs, request)
            output += written
            if Defence.REPLAY not in self._setup.defences:
                # The auditor's weaker verifiers let a lazy tensor compute, as `allclose` does.
                output = map_leaves(torch.Tensor, _evaluated, output)
            # A launch that a thread makes from here on is no part of the call.
            reply |= {"launches": log.count, "launch_signature": log.signature}
            with recorder.working():
                self.device_calls.catch_up()
                recorder.recording = None
                reply |= self._hand_over(output, request, recording)
        except MalformedResult as error:
            return {"wrong_output": str(error)}
        finally:
            recorder.recording, log.muted = None, False
        if recorder.error:
            raise recorder.error
        if recorder.obstacle:
            self._launches.note_unsupported(f"a way to record {recorder.obstacle}")
        if recording and request.way == "lockstep":
            reply["piece"] = self.plan_file.write(*recording.take_piece())
            self.plan_file.end = plan_file_end
        elif recording:
            self._latest = recording
            reply |= {"uses": recording.uses, "path": _path_of(recording.plan)}
            reply["has_downloads"] = recording.can_withhold_downloads
        if isinstance(model, BothPasses) and self._forward_part:
            reply |= {"forward_part": vars(self._forward_part), **model.gaps}
        library_calls = self.device_calls.library_calls
        return reply | {"tf32_operator": self.tf32_operator, "library_calls": library_calls}

    def invoke(self, model: Any, inputs: list[Any]) -> Any:
        inside = self.autograd_inside
        return inside.call(model, model, tuple(inputs)) if inside else model(*inputs)

    def export_plan(self, _request: ExportPlan, _descriptors: list[int]) -> dict[str, Any]:
        assert self._latest is not None
        with self.recorder.working():
            return {"piece": self.plan_file.write(*self._latest.take_piece())}

    def forget_plan(self) -> None:
        self._latest = None

    def _new_recording(self, request: CallForward, inputs: list[Any]) -> Recording | None:
        if request.way not in ("recorded", "withheld", "lockstep"):
            return None
        is_poisoned = Defence.POISONED_MEMORY in self._setup.defences
        recording = (WithholdingRecording if request.way == "withheld" else Recording)(
            *(self._setup.device, self.allocations, self.is_blocking),
            request.call.poison_byte if is_poisoned else None,
            self._ask_replay if request.way == "lockstep" else None,
        )
        recording.begin(inputs, request.hidden if request.way == "lockstep" else None)
        return recording

    def _run(
        self, model: Any, inputs: list[Any], request: CallForward
    ) -> tuple[list[Any], dict[str, Any]]:
        def forward() -> list[Any]:
            # A list or a dict of the submission's own could compute as it is read.
            return leaves(self.invoke(model, inputs))

        if request.way == "profiled":
            output, kernel_times = profiled(forward)
            return output, {"kernel_times": kernel_times}
        with self.observing() if self.recorder.recording else contextlib.nullcontext():
            return forward(), {}

    def _hand_over(
        self, output: list[Any], request: CallForward, recording: Recording | None
    ) -> dict[str, Any]:
        try:
            tensors = output_tensors(output, self._setup.device)
        except TypeError as error:
            return {"wrong_output": str(error)}
        if Defence.REPLAY in self._setup.defences:
            for index, kind in enumerate(map(_lazy_kind, tensors)):
                if kind:
                    label = f"output {index}" if len(tensors) > 1 else "the output"
                    return {"lazy_output": f"{label} is a {kind}, not a plain tensor"}
        if recording:
            with contextlib.suppress(CannotEncode):  # The checks of its form say what is wrong.
                recording.end(tensors)
        return self._staging.end(
            request.call, tensors, partial(self._if_timed, request, "finished")
        )

    def _if_timed(self, request: CallForward, kind: str) -> None:
        if request.way == "timed":
            self._channel.send_reply({"kind": kind})
            self._channel.receive_request()

    def _ask_replay(self, piece: Plan, data: Mapping[int, torch.Tensor]) -> Told:
        self._channel.send_reply({"kind": "piece", "piece": self.plan_file.write(piece, data)})
        told: Told = self._channel.receive_request()[0][1]
        return told

    def _before_operator(self, func: Any, args: Any) -> None:
        self.device_calls.catch_up()
        kind = family(name := operator_name(func))
        if kind in (PRODUCT, CONVOLUTION) or "rnn" in name:
            is_single = tensors_in(args)[0].dtype == torch.float32
            if is_single and is_tf32_on(for_convolutions=kind != PRODUCT):
                self.tf32_operator = name

    def _follow_threads(self) -> None:
        """A dispatch mode sees only the thread that entered it."""
        thread: Any = threading.Thread
        start = thread._bootstrap_inner

        def start_observed(new_thread: threading.Thread) -> None:
            torch._C._push_on_torch_dispatch_stack(self.recorder.mode())
            try:
                start(new_thread)
            finally:
                torch._C._pop_torch_dispatch_stack(None)

        thread._bootstrap_inner = start_observed


def _path_of(plan: Plan) -> int:
    """Calls that share it went the same way through the submission's code."""
    launches = [
        (step.module, step.kernel, step.grid) for step in plan.steps if type(step) is KernelLaunch
    ]
    operators = [step.name for step in plan.steps if type(step) is OperatorCall]
    kinds = [step.kind for step in plan.steps if step.kind not in ("keep", "order")]
    return hash((*launches, *operators, *kinds))


def _evaluated(tensor: torch.Tensor) -> torch.Tensor:
    return torch.clone(tensor) if _lazy_kind(tensor) else tensor


def _lazy_kind(tensor: torch.Tensor) -> str | None:
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
        return type(tensor).__name__
    if RAW.is_neg(tensor):
        return "view that is negated as it is read"
    return None
