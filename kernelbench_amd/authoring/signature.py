"""What a task's forward takes and gives, from a run on the meta device."""

import inspect
import json
import reprlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from ..errors import UsageError, ignoring_warnings
from ..evaluation.checks.reference import cast_type
from ..failures import Cause, Failure
from ..runtime.task_calls import call_with_task
from ..runtime.tensors.nested import output_tensors, tensors_in
from ..settings import Settings
from ..standalone.entry_functions import CONVENTION, new_outputs
from ..targets.base import Target
from ..tasks.loading import (
    Constant,
    blaming_the_task,
    checked_shapes,
    for_arch,
    is_shape_of,
    load_task,
)
from ..tasks.shapes import BadShapes, DeclaredShapes, Shape, shape_text
from ..tasks.sizing.sizes import choose_size, full_size, small_size
from ..tasks.sizing.trace import meta_tensors, needs_data, on_meta
from ..tasks.task import Task

TENSOR, TENSORS = "Tensor", "Tensor[]"
_MOST_OTHER_SHAPES = 4


@dataclass(frozen=True)
class CallValue:
    name: str
    kind: str
    """`TENSOR`, `TENSORS`, or the name of a Python type."""
    dtype: str
    shape: list[int]
    shown: str
    is_contiguous: bool = True
    is_written: bool = False


@dataclass(frozen=True)
class ForwardCall:
    """At one size."""

    init_arguments: str
    inputs: list[CallValue]
    parameters: list[CallValue]
    buffers: list[CallValue]
    outputs: list[CallValue]
    """One that is an input has that input's name."""
    depends_on_values: bool
    """Whether the shapes of its outputs do. It then has none here."""
    input_count: int
    """Any inputs after so many are for the reference alone."""

    @property
    def arguments(self) -> list[CallValue]:
        """Those of a bare HIP file's `run`."""
        return [*self.inputs[: self.input_count], *self.parameters]


@dataclass(frozen=True)
class Signature:
    """At the shape that the settings choose, or else at the first that the task lists."""

    real: ForwardCall
    judged: ForwardCall
    others: list[ForwardCall]
    """At its reduced size and at some other shapes, which show how its lengths depend on others."""
    axes: dict[str, str]
    """The range of each, in words."""
    shapes: list[list[str]]
    """The number, the name and the sizes of each listed shape, and whether it is timed."""
    number: int
    """Of the shape, or 0 if it is not a listed one."""
    convention: str
    """Its constant CALLING_CONVENTION, as JSON."""


def signature_of(task: Task, settings: Settings, target: Target) -> Signature:
    task = for_arch(task, target.arch, settings.arch)
    try:
        found: Signature = call_with_task(partial(_signature, settings, target), task, Signature)
    except Failure as failure:
        raise UsageError(f"{task.id}: {failure.reason}") from None
    return found


def _signature(settings: Settings, target: Target, task: Task) -> Signature:
    declared = checked_shapes(task) or DeclaredShapes({}, [Shape({})], [])
    try:
        shape = declared.chosen(settings.shape or "1")
    except BadShapes as error:
        raise Failure(Cause.MISSING_FEATURE, f"--kb-shape={settings.shape[:200]} {error}") from None
    task, listed = task.with_constants(shape.constants), declared.listed
    with blaming_the_task(task), ignoring_warnings(), torch.no_grad():
        if objection := declared.objection(namespace := vars(load_task(task, {}))):
            raise Failure(Cause.MISSING_FEATURE, f"--kb-shape {objection}. Choose another.")
        convention = namespace.get(CONVENTION, {})
        dtype = cast_type(task, full_size(task), settings.precision)
        sizes = (full_size(task), choose_size(task, settings.size, target), small_size(task))
        real, judged, *others = (_call(task, size.overrides, dtype) for size in sizes)
        for constants in _other_shapes(declared, shape):
            with suppress(Exception):  # A task need not be defined everywhere in its ranges.
                if is_shape_of(declared, other := task.with_constants(constants)):
                    others.append(_call(other, {}, dtype))
    shapes = [
        [str(number), each.name, shape_text(each.shown()), "yes" if each.is_timed else "no"]
        for number, each in enumerate(listed, start=1)
        if each.constants or each.name
    ]
    axes = {name: axis.describe() for name, axis in declared.axes.items()}
    number = next((n for n, each in enumerate(listed, start=1) if each is shape), 0)
    return Signature(real, judged, others, axes, shapes, number, json.dumps(convention))


def _other_shapes(declared: DeclaredShapes, shape: Shape) -> Iterator[dict[str, Any]]:
    listed = [each for each in declared.listed if each is not shape]
    yield from (each.constants for each in listed[:: len(listed) // _MOST_OTHER_SHAPES + 1])
    for name, axis in declared.ranged.items():
        size = shape.constants[name]
        yield {name: axis.sizes[(axis.sizes.index(size) + 1) % len(axis.sizes)]}


def _call(task: Task, overrides: Mapping[str, Constant], dtype: torch.dtype | None) -> ForwardCall:
    module = load_task(task, overrides)
    convention, arguments = getattr(module, CONVENTION, {}), module.get_init_inputs()
    model, inputs = on_meta(task, overrides)
    names = _input_names(model, len(inputs))
    # Making an input may write to it too.
    counts_before, depends_on_values = [_write_count(each) for each in inputs], False
    try:
        with meta_tensors():
            outputs = output_tensors(model(*inputs), "meta")
    except Exception as error:
        if not needs_data(error):
            raise
        outputs = _declared_outputs(convention, inputs, arguments)
        depends_on_values = not outputs
    written = [_write_count(each) != n for each, n in zip(inputs, counts_before, strict=True)]
    output_names = [*convention.get("outputs", ())][: len(outputs)]
    output_names += [
        next((n for n, x in zip(names, inputs, strict=True) if x is output), None)
        or (f"output_{number}" if outputs[1:] else "output")
        for number, output in list(enumerate(outputs))[len(output_names) :]
    ]
    value = partial(_value, dtype)
    return ForwardCall(
        ", ".join(map(reprlib.repr, arguments)),
        list(map(value, names, inputs, written)),
        [value(name, each) for name, each in model.named_parameters()],
        [value(name, each) for name, each in model.named_buffers()],
        list(map(value, output_names, outputs)),
        depends_on_values,
        len(convention.get("inputs", inputs)),
    )


def _declared_outputs(convention: Any, inputs: list[Any], sizes: list[Any]) -> list[torch.Tensor]:
    """A task with named axes states them, whatever its reference needs values for."""
    if "outputs" not in convention:
        return []
    given = dict(zip(convention["inputs"], inputs, strict=False))
    made = new_outputs(convention, given, sizes, partial(torch.empty, device="meta"))
    return [*made.values(), *(given[name] for name in convention["mutable"])]


def _input_names(model: torch.nn.Module, count: int) -> list[str]:
    declared = inspect.signature(model.forward).parameters.values()
    names = [each.name for each in declared if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return [*names, *(f"input_{number}" for number in range(len(names), count))][:count]


def _write_count(given: Any) -> int:
    tensors = tensors_in(given)
    return tensors[0]._version if tensors else 0


def _value(cast: torch.dtype | None, name: str, given: Any, is_written: bool = False) -> CallValue:
    if not (tensors := tensors_in(given)):
        return CallValue(name, type(given).__name__, "", [], reprlib.repr(given))
    first = tensors[0]
    is_list = isinstance(given, list | tuple) and all(map(torch.is_tensor, given))
    return CallValue(
        name,
        TENSOR if given is first else TENSORS if is_list else type(given).__name__,
        str(cast if cast and first.is_floating_point() else first.dtype).removeprefix("torch."),
        list(first.shape),
        ", ".join(" x ".join(map(str, tensor.shape)) or "scalar" for tensor in tensors),
        all(tensor.is_contiguous() for tensor in tensors),
        is_written,
    )
