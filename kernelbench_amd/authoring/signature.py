"""What a task's forward takes and gives, from a run on the meta device."""

import inspect
import reprlib
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from ..errors import UsageError, ignoring_warnings
from ..failures import Failure
from ..runtime.task_calls import call_with_task
from ..runtime.tensors.global_state import DTYPES
from ..runtime.tensors.nested import output_tensors, tensors_in
from ..settings import Settings
from ..targets.base import Target
from ..tasks.loading import blaming_the_task, load_task
from ..tasks.sizing.sizes import Size, choose_size, full_size, small_size
from ..tasks.sizing.trace import meta_tensors, needs_data, on_meta
from ..tasks.task import Task

TENSOR, TENSORS = "Tensor", "Tensor[]"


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
    """Empty if their shapes depend on values."""

    @property
    def arguments(self) -> list[CallValue]:
        """Those of a bare HIP file's `run`."""
        return [*self.inputs, *self.parameters]


@dataclass(frozen=True)
class Signature:
    real: ForwardCall
    judged: ForwardCall
    reduced: ForwardCall


def signature_of(task: Task, settings: Settings, target: Target) -> Signature:
    try:
        found: Signature = call_with_task(partial(_signature, settings, target), task, Signature)
    except Failure as failure:
        raise UsageError(f"{task.id}: {failure.reason}") from None
    return found


def _signature(settings: Settings, target: Target, task: Task) -> Signature:
    with blaming_the_task(task), ignoring_warnings(), torch.no_grad():
        sizes = (full_size(task), choose_size(task, settings.size, target), small_size(task))
        return Signature(*(_call(task, size, DTYPES[settings.precision]) for size in sizes))


def _call(task: Task, size: Size, dtype: torch.dtype | None) -> ForwardCall:
    init_arguments = ", ".join(map(reprlib.repr, load_task(task, size.overrides).get_init_inputs()))
    model, inputs = on_meta(task, size.overrides)
    # Making an input may write to it too.
    counts_before = [_write_count(each) for each in inputs]
    try:
        with meta_tensors():
            outputs = output_tensors(model(*inputs), "meta")
    except Exception as error:
        if not needs_data(error):
            raise
        outputs = []
    written = [_write_count(each) != n for each, n in zip(inputs, counts_before, strict=True)]
    value = partial(_value, dtype)
    return ForwardCall(
        init_arguments,
        list(map(value, _input_names(model, len(inputs)), inputs, written)),
        [value(name, each) for name, each in model.named_parameters()],
        [value(name, each) for name, each in model.named_buffers()],
        [value(f"output_{n}" if outputs[1:] else "output", o) for n, o in enumerate(outputs)],
    )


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
