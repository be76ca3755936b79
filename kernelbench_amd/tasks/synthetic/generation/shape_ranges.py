"""Gives a blueprint several shapes, as docs/workloads.md has a task declare them."""

import re
from collections.abc import Mapping
from random import Random
from typing import Any

from ..blueprint import begin, write_step
from ..module_text import LAYOUTS
from .constraints import DoesNotFit

# Along a shorter axis, a norm or a deviation would be mostly rounding error.
_LEAST_SIZE = 8
_FRACTIONS = (1 / 8, 1 / 4, 1 / 2, 3 / 4, 5 / 4)


def with_shapes(random: Random, blueprint: Mapping[str, Any], count: int) -> dict[str, Any]:
    """The first shape is the file's own. The others have sizes that no tile divides, or all do."""
    sizes, least = _axes(blueprint)
    shapes = [sizes]
    for _ in range(10 * count):
        tail = random.choice((0, 1, 3, 8))
        shape = {
            name: min(max(int(size * random.choice(_FRACTIONS)) + tail, least[name]), 2 * size)
            for name, size in sizes.items()
        }
        if shape not in shapes:
            shapes.append(shape)
        if len(shapes) == count:
            axes = {name: {"min": least[name], "max": 2 * size} for name, size in sizes.items()}
            return {**blueprint, "axes": axes, "shapes": shapes}
    raise DoesNotFit(f"its axes are too short for {count} shapes")


def _axes(blueprint: Mapping[str, Any]) -> tuple[dict[str, int], dict[str, int]]:
    """The size and the least size of each constant that no layer depends on."""
    m, x = begin(blueprint["layout"], blueprint["shape"])
    for step in blueprint["steps"]:
        x = write_step(m, x, step)
    in_layers = set(re.findall(r"\w+", " ".join(m.layers)))
    sizes = {
        name: size
        for name, size in m.constants.items()
        if name == "batch_size" or (name not in in_layers and size >= _LEAST_SIZE)
    }
    names, width_axis = LAYOUTS[blueprint["layout"]]
    sides = [name for name in names[1:] if name != names[width_axis]]
    least = dict.fromkeys(m.constants, _LEAST_SIZE) | dict.fromkeys(sides, _least_side(blueprint))
    if not any("BatchNorm" in layer for layer in m.layers):
        least["batch_size"] = 1
    return sizes, {name: min(least[name], size) for name, size in sizes.items()}


def _least_side(blueprint: Mapping[str, Any]) -> int:
    """At which each step still has several windows along every side."""
    side = _LEAST_SIZE
    while True:
        m, x = begin(blueprint["layout"], [side] * len(blueprint["shape"]))
        tensors = [x := write_step(m, x, step) for step in blueprint["steps"]]
        if all(length >= _LEAST_SIZE // 2 for tensor in tensors for length in tensor.sides):
            return side
        side *= 2
