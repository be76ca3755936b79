"""A task's whole submission."""

import inspect
import threading
from collections.abc import Callable
from importlib import resources

import jinja2
import torch
from torch import fx

from ...tasks.task import Task
from .elementwise import COPIES
from .fusion import steps_of
from .launch import Launch
from .layout import Layout
from .python_source import Forward, KernelCall, kept_of_task
from .region import Region
from .rewriting import operator_name, rewrite
from .tracing import Traced, Untraceable, trace

_SCALARS = {"fp32": "float", "fp16": "at::Half", "bf16": "at::BFloat16"}
_OWN_SCALARS = {torch.float16: "at::Half", torch.bfloat16: "at::BFloat16"}
# Each kernel is compiled for three widths of pack.
_MOST_KERNELS = 24
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FunctionLoader(lambda name: _asset(name)),
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
# torch.fx patches nn.Module while it traces.
_TRACING = threading.Lock()


def writer_for(
    task: Task, precision: str, policy: str, is_plain: bool = False
) -> Callable[[Launch], str]:
    """Raises `Untraceable` if there is nothing to write."""
    with _TRACING:
        traced = trace(task)
    needs_training = rewrite(traced)
    layouts: dict[str, Layout] = {}
    steps: list[fx.Node | KernelCall] = []
    for step in steps_of(traced):
        if not isinstance(step, Region):
            steps.append(step)
            continue
        results = [n for n in step.values if any(user not in step.values for user in n.users)]
        if results or step.updates:
            # Layers that do the same share a kernel.
            layout = Layout(step, results, "fused", is_plain)
            if (text := _kernel(layout, precision, Launch())) not in layouts:
                layouts[text] = Layout(step, results, f"fused_{len(layouts)}", is_plain)
            steps.append(KernelCall(layouts[text].name, layout.operands, results))
    if not layouts:
        raise Untraceable("it has no elementwise operator, reduction or norm to fuse")
    if len(layouts) > _MOST_KERNELS:
        raise Untraceable(f"it would take more than {_MOST_KERNELS} kernels")
    if policy == "strict" and (
        kept := [s for s in steps if isinstance(s, fx.Node) and _computes(s, traced)]
    ):
        raise Untraceable(f"{kept[0].name} would stay in PyTorch, which the strict policy forbids")
    forward = Forward(traced, steps)
    imports, definitions = kept_of_task(task.source)
    if forward.helpers:
        imports += ["from typing import Any", "from torch.nn import functional"]
    guard = 'assert self.training, "its kernels normalise by the statistics of the batch"'
    headers = ["packs.h", *["teams.h"] * any(layout.reductions for layout in layouts.values())]
    needs_headers = not all(layout.is_plain for layout in layouts.values())

    def write(launch: Launch) -> str:
        return _TEMPLATES.get_template("submission.py.j2").render(
            imports=dict.fromkeys([*imports, *forward.imports]),
            headers="\n".join(map(_asset, headers)) if needs_headers else "",
            scalar=_SCALARS[precision],
            launch=launch,
            kernels=[_kernel(layout, precision, launch) for layout in layouts.values()],
            functions=[(layout.name, layout.parameters) for layout in layouts.values()],
            definitions=[*(inspect.getsource(f).strip() for f in forward.helpers), *definitions],
            arguments=forward.arguments,
            forward=[guard] * needs_training + forward.lines,
        )

    return write


def _computes(node: fx.Node, traced: Traced) -> bool:
    value = traced.example(node)
    is_new = node.op.startswith("call") and isinstance(value, torch.Tensor) and value._base is None
    return is_new and operator_name(node) not in (*COPIES, "reshape", "flatten", "to")


def _kernel(layout: Layout, precision: str, launch: Launch) -> str:
    template = _TEMPLATES.get_template("plain.hip.j2" if layout.is_plain else "fused.hip.j2")
    # The setting casts every type, and otherwise a tensor keeps the one that it was traced in.
    own = _OWN_SCALARS.get(layout.dtype) if precision == "fp32" else None
    scalar = own or (_SCALARS[precision] if layout.is_plain else "Scalar")
    return template.render(k=layout, scalar=scalar, threads=launch.threads)


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")
