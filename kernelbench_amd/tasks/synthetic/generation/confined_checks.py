"""The checks on a new task. They run its code, so this is a confined job."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from ....errors import ignoring_warnings
from ....evaluation.checks.distributions import OWN
from ....evaluation.checks.health import check_health
from ....evaluation.checks.reference import Draw, Reference
from ....failures import Failure
from ....files.text import shorten
from ....runtime.sandbox.channel import Channel
from ....runtime.tensors.nested import tensors_in
from ....settings import Settings
from ....targets.selection import select_target
from ...loading import blaming_the_task, checked_shapes
from ...sizing.shrink import TOLERABLE
from ...sizing.sizes import Size, full_size, small_size
from ...task import Task, task_at
from .operator_graph import operator_graph

# So that the full size fits a card, and takes well under a second on one.
_MOST_BYTES, _MOST_FLOPS = 24 << 30, 4 * 10**12
_LEAST_EFFECT = 1e-3
_NO_REDUCED_SIZE = (
    "no reduced size",
    "give its sizes as top-level integers. It needs several million elements, and has to run with "
    "far fewer",
)


class _Rejected(BaseException):
    """A reason to count by, and what to tell a model. It passes through `blaming_the_task`."""


def main(channel: Channel) -> None:
    source = channel.receive_request()[0]
    try:
        (path := Path("1_Task.py")).write_text(source, "utf-8", errors="replace")
        with ignoring_warnings():
            channel.send_reply(_examine(task_at(path)))
    except _Rejected as rejected:
        channel.send_reply({"reason": rejected.args[0], "detail": shorten(rejected.args[1], 1000)})


def _examine(task: Task) -> dict[str, Any]:
    try:
        with blaming_the_task(task):
            declared = checked_shapes(task)
            if not (size := _reduced_size(task)).overrides:
                raise _Rejected(*_NO_REDUCED_SIZE)
            for shape in declared.listed if declared else ():
                _reduced_size(task.with_constants(shape.constants))
            graph = operator_graph(task)
            _check_effects(task, size)
            health = check_health(task, size, select_target("cpu", "gfx950"), Settings())
    except Failure as failure:
        raise _Rejected("does not run", failure.reason) from None
    if not health.training:
        raise _Rejected("not deterministic", "its forward draws random numbers")
    if health.problem or health.pass_our_gate:
        problem = health.problem or f"{health.pass_our_gate[0]} passes as its output"
        raise _Rejected("a trivial answer passes", problem)
    return asdict(graph)


def _reduced_size(task: Task) -> Size:
    full = full_size(task).trace
    if not full.output_shapes:
        raise _Rejected("does not run", "it returns no tensor, or its shapes depend on its values")
    if full.peak_bytes + full.moved_bytes > _MOST_BYTES or full.flops > _MOST_FLOPS:
        raise _Rejected("too large", "it takes over 24 GiB or 4 TFLOP. Make it smaller")
    size = small_size(task)
    if not TOLERABLE.admits(size.trace):
        raise _Rejected(*_NO_REDUCED_SIZE)
    return size


@torch.no_grad()
def _check_effects(task: Task, size: Size) -> None:
    draw = Draw(OWN, 1, 1)
    reference, twin = (Reference(task, size, "cpu", 0) for _ in range(2))
    inputs = reference.inputs(draw)
    outputs = reference.run(inputs, draw)
    if not all(bool(output.isfinite().all()) for output in outputs):
        raise _Rejected("not finite", "its output has NaNs or infinities")
    if not all(map(torch.equal, outputs, twin.run(twin.inputs(draw), Draw(OWN, 1, 2)))):
        raise _Rejected("not deterministic", "two runs give different outputs")

    def has_effect(inputs: list[Any]) -> bool:
        pairs = zip(outputs, reference.run(inputs, draw), strict=True)
        return any(
            not (a.double() - b.double()).abs().max() <= _LEAST_EFFECT * a.double().abs().max()
            for a, b in pairs
        )

    for position in range(len(tensors_in(inputs))):
        changed = reference.inputs(draw)
        other = tensors_in(reference.inputs(Draw("signed", 2, 1)))[position]
        tensors_in(changed)[position].copy_(other)
        if not has_effect(changed):
            raise _Rejected("ignores an input", f"its input {position} has no effect")
    # By layer, since a norm rightly cancels the bias before it.
    layers: dict[str, list[torch.nn.Parameter]] = {}
    for name, parameter in reference.model.named_parameters():
        layers.setdefault(name.rpartition(".")[0] or name, []).append(parameter)
    for name, parameters in layers.items():
        saved = [parameter.clone() for parameter in parameters]
        for parameter in parameters:
            parameter.add_(torch.randn_like(parameter))
        if not has_effect(reference.inputs(draw)):
            raise _Rejected("ignores a parameter", f"{name} has no effect on its output")
        for parameter, values in zip(parameters, saved, strict=True):
            parameter.copy_(values)
