"""An operator with named axes, as the source of an ordinary task."""

import builtins
from collections.abc import Callable
from typing import Any

from .expressions import substituted
from .freedom import Freedom, freedom_of
from .named_axes import FLOATS, FP4, Operand, OperatorTask
from .rendering import prelude_names, rendered

# Names that a shape, the templates or the judge have a use for.
_TAKEN = (
    *("name", "timed", "self", "own", "inputs", "given", "made", "case", "device", "result"),
    *("logical", "Model", "ARCH", "PRELUDE", "get_inputs", "get_init_inputs"),
)
_HARMLESS_BUILTINS = ("input", "filter", "id", "slice")


def operator_source(task: OperatorTask) -> str:
    freedom, names = freedom_of(task), _python_names(task)

    def python(text: str) -> str:
        return substituted(text, names.__getitem__)

    constructor: list[str] = []
    shapes = {name: _output_shape(task, name, constructor) for name in task.outputs}
    convention = {
        "inputs": list(task.inputs),
        "outputs": {n: {"shape": shapes[n], "dtype": o.dtype} for n, o in task.outputs.items()},
        "mutable": task.mutable,
        "constructor": constructor,
        "by_keyword": task.format == "arena",
        "destinations": task.extras.get("destinations", "empty"),
    }

    def in_forward(name: str) -> str:
        return f"self.{name}_size" if name in constructor else names[name]

    declared = {
        name: ("None" if output.dtype == FP4 else substituted(shapes[name], in_forward))
        for name, output in task.outputs.items()
    }
    varying = _varying_scalars(task, freedom, names)
    fixed = {name: {"values": [size]} for name, size in task.axes.fixed.items()}
    fixed = fixed if freedom.keeps_fixed_axes else {}
    return rendered(
        task.format,
        task=task,
        names=names,
        freedom=freedom,
        axes={names[name]: bounds for name, bounds in (freedom.ranges | fixed).items()},
        derived={names[name]: python(text) for name, text in task.axes.derived.items()},
        constraints=list(map(python, freedom.constraints)),
        shapes=_listed_shapes(task, names, varying),
        convention=convention,
        declared=declared,
        draws={name: _draw(task, name, freedom, varying, python) for name in task.inputs},
        **task.extras,
    )


def _python_names(task: OperatorTask) -> dict[str, str]:
    taken = {*_TAKEN, *prelude_names(), *vars(builtins)}
    taken -= set(_HARMLESS_BUILTINS)
    given = dict.fromkeys([*task.axes.names, *task.inputs])
    names: dict[str, str] = {}
    for name in given:
        new = name
        while new in taken or (new != name and new in given):
            new += "_"
        names[name] = new
        taken.add(new)
    return names


def _output_shape(task: OperatorTask, name: str, constructor: list[str]) -> str:
    """As Python over the inputs. An axis that they do not show is added to `constructor`."""
    shown = {
        length: f"{input_name}.shape[{place}]"
        for input_name, operand in reversed(task.inputs.items())
        for place, length in enumerate(operand.shape or [])
        if operand.dtype != FP4 and not any(input_name in case.scalars for case in task.cases)
    }
    shown = {axis: number for number, axis in freedom_of(task).followers.items()} | shown

    def over_inputs(axis: str) -> str:
        if axis in shown:
            return shown[axis]
        if axis in task.axes.fixed:
            return str(task.axes.fixed[axis])
        if axis in task.axes.derived:
            return substituted(task.axes.derived[axis], over_inputs)
        constructor.extend({axis} - {*constructor})
        return axis

    lengths = task.outputs[name].shape or []
    return _tuple([shown.get(length) or substituted(length, over_inputs) for length in lengths])


def _varying_scalars(task: OperatorTask, freedom: Freedom, names: dict[str, str]) -> dict[str, str]:
    """Each with the name of its constant."""
    return {
        name: names[name] + "_given" * (name in task.axes.names)
        for name in task.inputs
        if name not in freedom.followers
        and len({repr(case.scalars.get(name)) for case in task.cases}) > 1
    }


def _listed_shapes(
    task: OperatorTask, names: dict[str, str], varying: dict[str, str]
) -> list[dict[str, Any]]:
    shapes = []
    for case in task.cases:
        shape: dict[str, Any] = {"name": case.name} if case.name else {}
        shape |= {names[axis]: case.sizes[axis] for axis in task.axes.variable}
        shape |= {constant: case.scalars.get(name) for name, constant in varying.items()}
        if any(each.stored for each in task.cases):
            shape["_stored"] = case.stored
        if len({each.generated for each in task.cases}) > 1:
            shape["_generated"] = case.generated
        if task.format == "arena" and len(task.functions) > 1:
            shape["_case_id"] = case.name
        if not case.is_timed and any(each.is_timed for each in task.cases):
            shape["timed"] = False
        shapes.append(shape)
    return shapes


def _draw(
    task: OperatorTask,
    name: str,
    freedom: Freedom,
    varying: dict[str, str],
    python: Callable[[str], str],
) -> str:
    """Python that makes an input, in each way that a case may ask for."""
    operand, cases = task.inputs[name], task.cases
    if name in freedom.followers:
        return python(freedom.followers[name])
    number = varying.get(name) or repr(cases[0].scalars.get(name))
    from_a_file = f"stored(*_stored[{name!r}])"
    if operand.dtype in FLOATS and not _draws_reals(task):
        from_a_file = f"unless_redrawn({from_a_file})"
    ways = [
        (
            f"float({number!r})" if number in ("inf", "-inf", "nan") else number,
            f"{number} is not None",
            [name in case.scalars for case in cases],
        ),
        (from_a_file, f"{name!r} in _stored", [name in case.stored for case in cases]),
        (f"made[{name!r}]", f"{name!r} in _generated", [name in case.generated for case in cases]),
    ]
    text = operand.draw.replace("{shape}", _shape_text(operand, python))
    is_always_given = all(map(any, zip(*(uses for _, _, uses in ways), strict=True)))
    text = "" if is_always_given else text
    for value, condition, uses in ways:
        if any(uses):
            text = f"{value} if {condition} else {text}" if text else value
    return text


def _draws_reals(task: OperatorTask) -> bool:
    """With no random input, one answer would do for every trial."""
    return all(
        any(
            operand.shape is not None
            and operand.dtype.startswith(("float", "bfloat"))
            and name not in (*case.stored, *case.scalars)
            for name, operand in task.inputs.items()
        )
        for case in task.cases
    )


def _shape_text(operand: Operand, python: Callable[[str], str]) -> str:
    return _tuple(list(map(python, operand.shape or [])))


def _tuple(items: list[str]) -> str:
    return f"({', '.join(items)}{',' * (len(items) == 1)})"
