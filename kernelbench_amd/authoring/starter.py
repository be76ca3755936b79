"""What `new` writes: a submission that builds and launches, with the arithmetic left to do."""

import itertools
import json
import operator
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from ..agents.codegen.python_source import kept_of_task
from ..agents.codegen.tracer import Untraceable
from ..errors import UsageError
from ..files.text import one_line
from ..settings import Settings
from ..submissions.task_lookup import TASK_COMMENT
from ..targets.selection import select_target
from ..tasks.formats.named_axes import FP4, FP8, SCALE
from ..tasks.formats.reading_formats import own_line_count
from ..tasks.task import Task
from .backward_text import backward_values
from .cpp_signature import cpp_names, declaration
from .signature import TENSOR, CallValue, ForwardCall, Signature, signature_of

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
    **{f"uint{bits}": (f"uint{bits}_t", f"kUInt{bits}") for bits in (16, 32, 64)},
    **{name: ("uint8_t", f"k{name.capitalize()}") for name in (*FP8, FP4, SCALE)},
}
_NARROW_FLOATS = ("float8", "float4")
# Strides and windows make an output's length `factor * length / divisor + offset`.
_SCALES: tuple[tuple[int, int], ...] = (
    (1, 1),
    (1, 2),
    (2, 1),
    (1, 3),
    (3, 1),
    (1, 4),
    (4, 1),
    (1, 8),
)
# So do the blocks that share a scale.
_SCALES += tuple((1, block) for block in (16, 32, 64, 128, 256))
_MOST_OFFSET = 16
_MOST_POINTERS = 8


# Of one axis, at each size that is known.
_Lengths = tuple[int, ...]


class _Operand(NamedTuple):
    name: str
    lengths: list[_Lengths]
    is_parameter: bool


def starter(task: Task, settings: Settings, is_python: bool, task_id: str | None) -> str:
    """With a `task_id`, the file names its task, for `check`."""
    # It is the same for every target.
    target = select_target("cpu", settings.arch)
    signature = signature_of(task, replace(settings, size="small"), target)
    real = signature.real
    named = list(zip(cpp_names(real.arguments), real.arguments, strict=True))
    tensors = [(name, value) for name, value in named if value.kind == TENSOR]
    results = real.outputs or [value for _, value in tensors if value.is_written]
    if not tensors or not results or any(each.dtype not in _ELEMENTS for each in results):
        raise UsageError(
            f"no starter fits {task.id}. It needs a tensor among its inputs, and outputs of real "
            "numbers whose shapes do not depend on values. Start from a file in examples/kernels."
        )
    outputs = [_output(signature, tensors, results, number) for number in range(len(results))]
    pointers = [
        {"name": name, "element": _ELEMENTS[value.dtype][0], "data": _data(name, value.dtype)}
        for name, value in tensors
        if value.dtype in _ELEMENTS
    ]
    values: dict[str, Any] = {
        "task_comment": f"{TASK_COMMENT} {one_line(task_id)}" if task_id else "",
        "declaration": declaration(real),
        "described": [(name, _described(value)) for name, value in named],
        "axes": signature.axes,
        "pointers": pointers[:_MOST_POINTERS],
        "first": tensors[0][0],
        "outputs": outputs,
        "returns": bool(real.outputs),
    }
    values["backward"] = backward = settings.backward and backward_values(task.id, real)
    if backward:
        backward["elements"] = [_ELEMENTS[real.arguments[n].dtype][0] for n in backward["sources"]]
    if not is_python:
        return _TEMPLATES.get_template("starter.hip.j2").render(values)
    imports, definitions = _kept(task, json.loads(signature.convention))
    return _TEMPLATES.get_template("starter.py.j2").render(
        values,
        imports=imports,
        definitions=definitions,
        inputs=", ".join(value.name for value in real.inputs),
        passed=", ".join(value.name for value in real.inputs[: real.input_count]),
        has_parameters=bool(real.parameters),
    )


def _kept(task: Task, convention: dict[str, Any]) -> tuple[list[str], list[str]]:
    """What a Python starter has of the task's code, which is none that the judge has added."""
    source = "\n".join(task.source.split("\n")[: own_line_count(task.source)])
    source = re.sub(rf"(?<![\w.]){convention.get('class', 'Model')}\b", "Model", source)
    try:
        imports, definitions = kept_of_task(source or task.source)
    except Untraceable as error:
        raise UsageError(f"no Python starter fits {task.id}, as {error}. Use .hip.") from None
    return (imports, definitions) if source else (["import torch"], definitions[-1:])


def _described(value: CallValue) -> str:
    notes = ", written in place" * value.is_written
    notes += ", passed as its bytes" * value.dtype.startswith(_NARROW_FLOATS)
    return one_line(f"{value.dtype or value.kind}, {value.shown}{notes}")


def _data(name: str, dtype: str) -> str:
    if dtype.startswith(_NARROW_FLOATS):
        return f"static_cast<uint8_t*>({name}.data_ptr())"
    return f"{name}.data_ptr<{_ELEMENTS[dtype][0]}>()"


def _output(
    signature: Signature,
    tensors: list[tuple[str, CallValue]],
    results: list[CallValue],
    number: int,
) -> dict[str, Any]:
    """With no `shape` for one that is an input."""
    output, real = results[number], signature.real
    written = [name for name, value in tensors if value.name == output.name and value.is_written]
    name = written[0] if written else f"output_{number}" if results[1:] else "output"
    element, dtype = _ELEMENTS[output.dtype]
    values = {"name": name, "element": element, "dtype": dtype, "data": _data(name, output.dtype)}
    if written:
        return values | {"shape": None}
    calls = [call for call in (real, *signature.others) if _layout(call) == _layout(real)]
    for name, value in tensors if len(calls) <= len(signature.others) else []:
        # Its shapes differ in their number of axes.
        place = real.arguments.index(value)
        others = (c for c in signature.others if c.outputs[number:] and c.arguments[place:])
        if all(c.outputs[number].shape == c.arguments[place].shape for c in (real, *others)):
            return values | {"shape": f"{name}.sizes()"}
    operands = [
        _Operand(
            name,
            _lengths([call.arguments[real.arguments.index(value)] for call in calls]),
            value in real.parameters,
        )
        for name, value in tensors
    ]
    lengths = enumerate(_lengths([call.outputs[number] for call in calls]))
    shape = ", ".join(_length(each, _likeliest_axes(operands, axis)) for axis, each in lengths)
    return values | {"shape": f"{{{shape}}}"}


def _layout(call: ForwardCall) -> list[int]:
    return [len(value.shape) for value in (*call.arguments, *call.outputs)]


def _lengths(values: list[CallValue]) -> list[_Lengths]:
    return list(zip(*(value.shape for value in values), strict=True))


def _likeliest_axes(operands: list[_Operand], wanted: int) -> list[tuple[str, _Lengths]]:
    """Lengths often agree by chance. An output's axis most likely follows an input's same one."""
    ranked = [
        (1 if each.is_parameter else 2 * (axis != wanted), f"{each.name}.size({axis})", lengths)
        for each in operands
        for axis, lengths in enumerate(each.lengths)
    ]
    return [(text, lengths) for _, text, lengths in sorted(ranked, key=lambda each: each[0])]


def _length(lengths: _Lengths, axes: list[tuple[str, _Lengths]]) -> str:
    """The simplest expression that gives an output's length at every size that is known."""
    if same := next((axis for axis, known in axes if known == lengths and max(known) != 1), None):
        return same
    if len(set(lengths)) == 1:
        return str(lengths[0])
    for (factor, divisor), (axis, known) in itertools.product(_SCALES, axes):
        offsets = {
            want - factor * have // divisor for want, have in zip(lengths, known, strict=True)
        }
        if len(offsets) == 1 and abs(offset := offsets.pop()) <= _MOST_OFFSET:
            scaled = f"{factor} * " * (factor > 1) + axis + f" / {divisor}" * (divisor > 1)
            return scaled + f" {'+' if offset > 0 else '-'} {abs(offset)}" * bool(offset)
    for (first, a), (second, b) in itertools.combinations_with_replacement(axes, 2):
        for sign, combine in (("*", operator.mul), ("+", operator.add)):
            if tuple(map(combine, a, b)) == lengths:
                return f"{first} {sign} {second}"
    other = next(length for length in lengths if length != lengths[0])
    return f"{lengths[0]} /* TODO: it is {other} at another size */"
