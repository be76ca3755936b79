"""What `new` writes: a submission that builds and launches, with the arithmetic left to do."""

import itertools
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import jinja2

from ..agents.codegen.python_source import kept_of_task
from ..agents.codegen.tracing import Untraceable
from ..errors import UsageError
from ..files.text import one_line
from ..settings import Settings
from ..submissions.task_lookup import TASK_COMMENT
from ..targets.selection import select_target
from ..tasks.task import Task
from .cpp_signature import cpp_names, declaration
from .signature import TENSOR, CallValue, signature_of

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
# By dtype, its element type and its name in torch's C++.
_ELEMENTS = {
    "float32": ("float", "kFloat"),
    "float64": ("double", "kDouble"),
    "float16": ("at::Half", "kHalf"),
    "bfloat16": ("at::BFloat16", "kBFloat16"),
    "int64": ("int64_t", "kLong"),
    "int32": ("int32_t", "kInt"),
    "int16": ("int16_t", "kShort"),
    "int8": ("int8_t", "kChar"),
    "uint8": ("uint8_t", "kByte"),
    "bool": ("bool", "kBool"),
}
# Strides and windows make an output's length `factor * length / divisor + offset`.
_SCALES = ((1, 1), (1, 2), (2, 1), (1, 3), (3, 1), (1, 4), (4, 1), (1, 8))
_MOST_OFFSET = 16
_MOST_POINTERS = 8


class _Operand(NamedTuple):
    name: str
    lengths: list[tuple[int, int]]
    is_parameter: bool


def starter(task: Task, settings: Settings, is_python: bool, task_id: str | None) -> str:
    """With a `task_id`, the file names its task, for `check`."""
    # It is the same for every target.
    target = select_target("cpu", settings.arch)
    signature = signature_of(task, replace(settings, size="small"), target)
    real = signature.real
    named = list(zip(cpp_names(real.arguments), real.arguments, strict=True))
    tensors = [(name, value) for name, value in named if value.kind == TENSOR]
    if not tensors or not real.outputs or any(o.dtype not in _ELEMENTS for o in real.outputs):
        raise UsageError(
            f"no starter fits {task.id}. It needs a tensor among its inputs, and outputs of real "
            "numbers whose shapes do not depend on values. Start from a file in examples/kernels."
        )
    pointers = [(name, _ELEMENTS[v.dtype][0]) for name, v in tensors if v.dtype in _ELEMENTS]
    reduced = {value.name: value for value in signature.reduced.arguments}
    operands = [
        _Operand(name, _lengths(value, reduced.get(value.name, value)), value in real.parameters)
        for name, value in tensors
    ]
    outputs = [
        {
            "name": f"output_{number}" if real.outputs[1:] else "output",
            "element": _ELEMENTS[output.dtype][0],
            "dtype": _ELEMENTS[output.dtype][1],
            "shape": ", ".join(
                _length(lengths, _likeliest_axes(operands, axis))
                for axis, lengths in enumerate(_lengths(output, small))
            ),
        }
        for number, (output, small) in enumerate(
            zip(real.outputs, signature.reduced.outputs or real.outputs, strict=False)
        )
    ]
    values = {
        "task_comment": f"{TASK_COMMENT} {one_line(task_id)}" if task_id else "",
        "declaration": declaration(real),
        "described": [(name, one_line(f"{v.dtype or v.kind}, {v.shown}")) for name, v in named],
        "pointers": pointers[:_MOST_POINTERS],
        "first": tensors[0][0],
        "outputs": outputs,
    }
    if not is_python:
        return _TEMPLATES.get_template("starter.hip.j2").render(values)
    try:
        imports, definitions = kept_of_task(task.source)
    except Untraceable as error:
        raise UsageError(f"no Python starter fits {task.id}, as {error}. Use .hip.") from None
    return _TEMPLATES.get_template("starter.py.j2").render(
        values,
        imports=imports,
        definitions=definitions,
        inputs=", ".join(value.name for value in real.inputs),
        has_parameters=bool(real.parameters),
    )


def _lengths(real: CallValue, reduced: CallValue) -> list[tuple[int, int]]:
    """Of each axis, at both sizes."""
    return list(zip(real.shape, reduced.shape + real.shape[len(reduced.shape) :], strict=False))


def _likeliest_axes(operands: list[_Operand], wanted: int) -> list[tuple[str, tuple[int, int]]]:
    """Lengths often agree by chance. An output's axis most likely follows an input's same one."""
    ranked = [
        (1 if each.is_parameter else 2 * (axis != wanted), f"{each.name}.size({axis})", lengths)
        for each in operands
        for axis, lengths in enumerate(each.lengths)
    ]
    return [(text, lengths) for _, text, lengths in sorted(ranked, key=lambda each: each[0])]


def _length(lengths: tuple[int, int], axes: list[tuple[str, tuple[int, int]]]) -> str:
    """The simplest expression that gives an output's length at both sizes."""
    if same := next((axis for axis, known in axes if known == lengths != (1, 1)), None):
        return same
    if lengths[0] == lengths[1]:
        return str(lengths[0])
    for (factor, divisor), (axis, known) in itertools.product(_SCALES, axes):
        offsets = {
            want - factor * have // divisor for want, have in zip(lengths, known, strict=True)
        }
        if len(offsets) == 1 and abs(offset := offsets.pop()) <= _MOST_OFFSET:
            scaled = f"{factor} * " * (factor > 1) + axis + f" / {divisor}" * (divisor > 1)
            return scaled + f" {'+' if offset > 0 else '-'} {abs(offset)}" * bool(offset)
    return f"{lengths[0]} /* TODO: it is {lengths[1]} at the reduced size */"
