"""The sampler process. Like the replay process, it loads none of the submission's host code."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from typing import Any

import torch

from ...files.text import describe_exception, shorten
from ..cost_protocol import CountPlan
from ..plans.driver import Driver
from ..plans.loaded_plan import LoadedPlan, Modules
from ..plans.plan_file import PlanFile
from ..plans.steps import Interpret, View
from ..sampling_protocol import SamplePlan
from ..sandbox.channel import Channel
from ..sanitizer import Sanitizer
from .counted_plan import CountedPlan
from .sampled_plan import SampledPlan


def serve(channel: Channel) -> None:
    (setup, code_folder, _), (meter, descriptor) = channel.receive_request()
    sanitizer, plan_file = Sanitizer(setup, meter, is_replay=True), PlanFile(descriptor)
    modules = Modules(Driver(setup.device, setup.support), code_folder)

    @cache
    def triton() -> Any:
        from ..replayer.triton_replay import TritonReplay

        return TritonReplay(sanitizer, setup.arch)

    def interpret(step: Interpret, tensor_of: Callable[[View], torch.Tensor]) -> Any:
        return triton().launch(step, tensor_of)

    def sample(request: SamplePlan | CountPlan) -> dict[str, Any]:
        plan, loaded = plan_file.read(request.plan.place), LoadedPlan(setup.device, modules, True)
        loaded.extend(plan, lambda number: plan_file.bytes_at(*plan.data[number]))
        loaded.restore()
        if isinstance(request, CountPlan):
            sanitizer.begin_call([], False, 0)
            return asdict(CountedPlan(loaded, request, sanitizer, interpret).run())
        sanitizer.begin_call([], request.sample_seed % 2 == 1, 0xFF)
        sanitizer.sample.memory_bytes = 0
        return asdict(SampledPlan(loaded, request, sanitizer, interpret).run())

    torch.set_grad_enabled(False)
    channel.send_reply({"kind": "ready"})
    while True:
        request, _ = channel.receive_request()
        try:
            reply = {"kind": "done", **sample(request)}
        except Exception as error:
            message = shorten(describe_exception(error).partition("\n")[0], 500)
            reply = {"kind": "error", "message": message}
        channel.send_reply(reply | sanitizer.report())
