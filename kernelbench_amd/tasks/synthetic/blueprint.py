"""A composed task as JSON data: a layout, a shape, and steps that may branch.

A step is `[operator, *arguments]`, or `["join", how, steps, steps]`. Either branch may be empty,
which makes a residual. `["second_input", how]` joins another input of the first one's shape.
A product is `[operator, kinds, arguments]`. With `axes` and `shapes`, the task has several shapes.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from .module_text import LAYOUTS, ModuleText, Tensor
from .operator_templates import OPERATORS, projected
from .product_templates import PRODUCTS

Step = Sequence[Any]
JOINS = {
    "add": "{0} + {1}",
    "multiply": "{0} * {1}",
    "gate": "{0} * torch.sigmoid({1})",
    "maximum": "torch.maximum({0}, {1})",
    "concatenate": "torch.cat([{0}, {1}], dim={axis})",
}


def begin(layout: str, shape: Sequence[int]) -> tuple[ModuleText, Tensor]:
    names, axis = LAYOUTS[layout]
    constants, width = dict(zip(names, shape, strict=True)), names[axis]
    sides = tuple(constants[name] for name in names[1:] if name != width)
    inputs = {"x": f"torch.rand({', '.join(names)})"}
    return ModuleText(constants, [width], inputs), Tensor("x", layout, width, sides)


def write_step(m: ModuleText, x: Tensor, step: Step) -> Tensor:
    name, *arguments = step
    if name == "second_input":
        m.inputs["y"] = m.inputs["x"]
        return m.assign(x, JOINS[arguments[0]].format(x.variable, "y"))
    if name in PRODUCTS:
        return PRODUCTS[name](m, x, **arguments[1])
    if name != "join":
        return OPERATORS[name].write(m, x, *arguments)
    how, *branches = arguments
    first, second = (_write_branch(m, x, steps) for steps in branches)
    if how != "concatenate" and second.width != first.width:
        second = projected(m, second, first.width)
    width = f"{first.width} + {second.width}" if how == "concatenate" else first.width
    joined = JOINS[how].format(first.variable, second.variable, axis=x.axis)
    return m.assign(x, joined).resized(width=width)


def _write_branch(m: ModuleText, x: Tensor, steps: Sequence[Step]) -> Tensor:
    if steps:
        x = m.assign(x.resized(variable=m.name("branch")), x.variable)
    for step in steps:
        x = write_step(m, x, step)
    return x


def source_of(blueprint: Mapping[str, Any]) -> str:
    m, x = begin(blueprint["layout"], blueprint["shape"])
    for step in blueprint["steps"]:
        x = write_step(m, x, step)
    return m.source(x.variable, blueprint.get("axes", {}), blueprint.get("shapes", ()))
