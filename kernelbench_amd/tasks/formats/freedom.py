"""How far the judge may stray from the shapes that a definition lists."""

import itertools
import math
from dataclasses import dataclass, field
from typing import Any

from .expressions import value_of
from .named_axes import OperatorTask

# The reduced size keeps to a range, so an inferred one has to reach down to what an emulator runs.
_MOST_ELEMENTS_AT_LEAST = 1 << 20


@dataclass(frozen=True)
class Freedom:
    ranges: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Of the axes along which shapes may be drawn."""
    constraints: list[str] = field(default_factory=list)
    is_reducible: bool = True
    followers: dict[str, str] = field(default_factory=dict)
    """The numbers among its inputs that equal an axis, each with that axis."""
    keeps_fixed_axes: bool = True


def freedom_of(task: OperatorTask) -> Freedom:
    followers = _followers(task)
    if any(case.stored for case in task.cases):
        # A stored index may point anywhere in any other input.
        return Freedom(is_reducible=False, followers=followers)
    declared = all(task.axes.variable.values())
    constraints = task.constraints + ([] if declared else _relations(task))
    counts = {name for case in task.cases for name, v in case.scalars.items() if type(v) is int}
    has_a_changing_count = any(
        len({case.scalars.get(name) for case in task.cases}) > 1 for name in counts - {*followers}
    )
    if task.has_hidden_rules or has_a_changing_count:
        ranges = {}
        constraints += [
            f"{name} >= {bounds['min']} and {name} % {bounds.get('multiple_of', 1)} == 0"
            for name, bounds in task.axes.variable.items()
            if bounds
        ]
    elif declared:
        ranges = dict(task.axes.variable)
    else:
        ranges = _inferred_ranges(task)
    constraints += _whole_divisions(task)
    return Freedom(ranges, constraints, True, followers, not _is_large_at_any_shape(task))


def _is_large_at_any_shape(task: OperatorTask) -> bool:
    """Only smaller constants then give a size that an emulator runs."""
    sizes = task.axes.fixed | dict.fromkeys(task.axes.variable, 1)
    for name, text in task.axes.derived.items():
        sizes[name] = value_of(text, sizes) or 1
    shapes = [operand.shape or [] for operand in (*task.inputs.values(), *task.outputs.values())]
    elements = (math.prod(value_of(length, sizes) or 1 for length in shape) for shape in shapes)
    return bool(sum(elements) > _MOST_ELEMENTS_AT_LEAST)


def _followers(task: OperatorTask) -> dict[str, str]:
    return {
        name: axis
        for name in task.inputs
        for axis in reversed(task.axes.names)
        if len({case.sizes[axis] for case in task.cases}) > 1
        and all(repr(case.scalars.get(name)) == str(case.sizes[axis]) for case in task.cases)
    }


def _inferred_ranges(task: OperatorTask) -> dict[str, dict[str, Any]]:
    """Whatever all the listed sizes have in common, a kernel may have been written for."""
    listed = {name: sorted({c.sizes[name] for c in task.cases}) for name in task.axes.variable}
    if min(_elements(task, case.sizes) for case in task.cases) > _MOST_ELEMENTS_AT_LEAST:
        return {}
    ranges: dict[str, dict[str, Any]] = {}
    for name, sizes in listed.items():
        least, most, step = sizes[0], sizes[-1], math.gcd(*sizes)
        if all(size.bit_count() == 1 for size in sizes) or least == most:
            powers = (1 << n for n in range(least.bit_length(), most.bit_length()))
            ranges[name] = {"values": [least, *powers]}
        else:
            ranges[name] = {"min": least, "max": most} | ({"multiple_of": step} if step > 1 else {})
    return ranges


def _elements(task: OperatorTask, sizes: dict[str, int]) -> int:
    """Of the operands that a smaller size would make smaller."""
    fixed = task.axes.fixed
    shapes = [operand.shape or [] for operand in (*task.inputs.values(), *task.outputs.values())]
    return sum(
        math.prod(value_of(length, sizes) for length in shape)
        for shape in shapes
        if not all(length in fixed or length.isdecimal() for length in shape)
    )


def _relations(task: OperatorTask) -> list[str]:
    """Between variable axes, those of a few usual kinds that every listed shape keeps."""
    names, first = list(task.axes.variable), task.cases[0].sizes
    if all(case.sizes == first for case in task.cases):
        return []
    guesses = []
    for a, b in itertools.permutations(names, 2):
        guesses += [f"{a} <= {b}", f"{b} % {a} == 0", f"{a} == {b} + 1"]
    for a, b, c in itertools.permutations(names[:8], 3):
        guesses += [f"{a} == {b} {sign} {c}" for sign in "+*" if b < c]
    return [text for text in guesses if all(value_of(text, case.sizes) for case in task.cases)]


def _whole_divisions(task: OperatorTask) -> list[str]:
    """A derived size that is written with `/` has to come out whole."""
    texts = [text[3:] for text in task.axes.derived.values() if text.startswith("int(")]
    return [f"{text} % 1 == 0" for text in texts]
