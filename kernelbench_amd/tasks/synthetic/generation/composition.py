"""Draws a blueprint whose shapes fit, freely or within a constraint."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import Any

from ..blueprint import JOINS, Step, begin, write_step
from ..module_text import LAYOUTS, ModuleText, Tensor
from ..operator_templates import OPERATORS, fitting
from ..product_templates import PRODUCTS
from .constraints import Constraint, DoesNotFit
from .product_steps import layouts_for, product_step
from .shape_ranges import with_shapes

_SHAPES = {
    "rows": ((1024, 2048, 4096, 8192), (1024, 2048, 3000, 4096, 8192)),
    "sequence": ((16, 32, 64), (197, 256, 512, 1024), (256, 384, 512, 768)),
    "signal": ((32, 64, 128), (8, 16, 32, 64), (4096, 8192, 12000, 16384)),
    "image": ((16, 32, 64, 128), (8, 16, 24, 32), (56, 64, 96, 128, 224), (56, 64, 112, 128, 160)),
    "volume": ((16, 32, 64), (8, 16), (16, 20), (24, 32), (24, 32, 40)),
}
_LAYOUT_WEIGHTS = (5, 4, 2, 6, 2)
_CHANCE_OF_A_JOIN, _CHANCE_OF_A_SECOND_INPUT = 0.16, 0.12
_OTHER_PRODUCTS = (
    *("linear", "conv", "strided_conv", "conv_transpose", "depthwise_conv"),
    *("attention", "squeeze_excite"),
)


def compose(random: Random, constraint: Constraint) -> dict[str, Any]:
    if layouts := layouts_for(constraint):
        # So that the product stays the task's main work.
        excluded = (*constraint.exclude, *_OTHER_PRODUCTS)
        layout = constraint.layout or random.choice(layouts)
        constraint = replace(constraint, layout=layout, exclude=excluded)
    layout = constraint.layout or random.choices(list(LAYOUTS), _LAYOUT_WEIGHTS)[0]
    shape = constraint.shape or [random.choice(lengths) for lengths in _SHAPES[layout]]
    m, x = begin(layout, shape)
    steps: list[Step] = []
    slots = _slots(random, constraint)
    # Little can follow a reduction, so it waits for the end.
    early = replace(constraint, exclude=(*constraint.exclude, "reduce"))
    for position, wanted in enumerate(slots, start=1):
        may_reduce = position >= len(slots) - 1 and not any(slots[position:])
        steps.append(_step(random, constraint if may_reduce else early, m, x, wanted))
        x = write_step(m, x, steps[-1])
        if min(x.sides, default=1) < 1:
            raise DoesNotFit(f"its input is too small for that {steps[-1][0]}")
    blueprint = {"layout": layout, "shape": list(shape), "steps": steps}
    return with_shapes(random, blueprint, constraint.shapes) if constraint.shapes > 1 else blueprint


def _slots(random: Random, constraint: Constraint) -> list[str | None]:
    """What each step has to be, or None where it is free."""
    slots: list[str | None] = list(constraint.operators)
    # What is drawn goes after a product that leads, as its epilogue.
    start = max((n for n, name in enumerate(slots[:2], 1) if name in PRODUCTS), default=0)
    for name in constraint.include:
        slots.insert(random.randint(start, len(slots)), name)
    if not slots and random.random() < _CHANCE_OF_A_SECOND_INPUT:
        slots += ["second_input"] * ("second_input" not in constraint.exclude)
    least, most = constraint.depth or ((0, 0) if constraint.operators else (2, 7))
    for _ in range(random.randint(least, most) - len(slots)):
        slots.insert(random.randint(start or slots[:1] == ["second_input"], len(slots)), None)
    return slots


def _step(
    random: Random, constraint: Constraint, m: ModuleText, x: Tensor, wanted: str | None
) -> Step:
    if wanted is None and x.width and random.random() < _CHANCE_OF_A_JOIN:
        joins = [name for name in ("residual", "branches") if name not in constraint.exclude]
        wanted = random.choice(joins) if joins else None
    if wanted == "second_input":
        if m.statements:
            raise DoesNotFit("second_input has to come first")
        return [wanted, random.choice([how for how in JOINS if how != "concatenate"])]
    if wanted in PRODUCTS:
        return product_step(random, constraint, m, x, wanted)
    if wanted not in ("residual", "branches"):
        return _operator(random, constraint, x, wanted, is_in_branch=False)
    if not x.width:
        raise DoesNotFit(f"{wanted} cannot follow reduce")

    def branch(most: int) -> list[Step]:
        return [
            _operator(random, constraint, x, None, True) for _ in range(random.randint(1, most))
        ]

    if wanted == "residual":
        return ["join", random.choice(("add", "add", "gate")), [], branch(3)]
    return ["join", random.choice(list(JOINS)), branch(2), branch(2)]


def _operator(
    random: Random, constraint: Constraint, x: Tensor, wanted: str | None, is_in_branch: bool
) -> Step:
    names: Sequence[str] = fitting(x, is_in_branch)
    names = [n for n in names if n == wanted or (wanted is None and n not in constraint.exclude)]
    if not names:
        raise DoesNotFit(f"{wanted or 'no operator'} does not fit there")
    (name,) = random.choices(names, [OPERATORS[name].weight for name in names])
    return [name, *map(random.choice, OPERATORS[name].choices(x))]


def family_of(steps: Sequence[Step]) -> str:
    """Stands for the parent of a composition: its operators, whatever their arguments."""
    return "-".join(map(_name_of, steps))


def _name_of(step: Step) -> str:
    if step[0] == "join":
        return f"({family_of(step[2])}|{family_of(step[3])})"
    return "_".join([*step[1], step[0]]) if step[0] in PRODUCTS else str(step[0])
