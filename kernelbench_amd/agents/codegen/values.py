"""What a fused kernel computes, as expressions over the axes that it runs along."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from torch import fx

from .tracing import Extent, Shape


class Unfusable(Exception):
    """This operator cannot join this kernel."""


@dataclass(frozen=True, eq=False)
class Axis:
    extent: Extent


Dims = tuple[Axis | None, ...]
"""The axis under each dimension of a tensor. One of length 1 has none."""


@dataclass(frozen=True, eq=False)
class Load:
    tensor: fx.Node
    dims: Dims


@dataclass(frozen=True, eq=False)
class Number:
    """One that Python works out when the model runs."""

    node: fx.Node


@dataclass(frozen=True, eq=False)
class Reduction:
    reducer: str
    """A type in teams.h."""
    operand: "Expression"


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    """With a numbered field for each operand."""
    operands: tuple["Expression", ...] = ()


Expression = Load | Number | Reduction | Formula
COLUMN_COUNT = Formula("float(plan.columns)")


@dataclass(frozen=True, eq=False)
class Value:
    expression: Expression
    dims: Dims = ()

    def __add__(self, other: "Operand") -> "Value":
        return formula("{0} + {1}", self, other)

    def __sub__(self, other: "Operand") -> "Value":
        return formula("{0} - {1}", self, other)

    def __mul__(self, other: "Operand") -> "Value":
        return formula("{0} * {1}", self, other)

    def __truediv__(self, other: "Operand") -> "Value":
        return formula("{0} / {1}", self, other)

    def __neg__(self) -> "Value":
        return formula("-{0}", self)


Operand = Value | float


def formula(text: str, *operands: Operand) -> Value:
    values = list(map(as_value, operands))
    dims = overlaid([value.dims for value in values])
    return Value(Formula(text, tuple(value.expression for value in values)), dims)


def as_value(operand: Operand) -> Value:
    if isinstance(operand, Value):
        return operand
    if not isinstance(operand, int | float) or math.isnan(operand):
        raise Unfusable
    text = f"{abs(float(operand))!r}f" if abs(operand) < 3.4e38 else "INFINITY"
    return Value(Formula(f"(-{text})" if operand < 0 else text))


def overlaid(all_dims: Sequence[Dims]) -> Dims:
    """As broadcasting lines them up."""
    rank = max(map(len, all_dims), default=0)
    columns = zip(*((None,) * (rank - len(dims)) + dims for dims in all_dims), strict=True)
    found = [set(column) - {None} for column in columns]
    if any(len(axes) > 1 for axes in found):
        raise Unfusable
    return tuple(axes.pop() if axes else None for axes in found)


def require_shape(dims: Dims, shape: Shape) -> None:
    if [axis and axis.extent for axis in dims] != [None if is_one(e) else e for e in shape]:
        raise Unfusable


def is_one(extent: Extent) -> bool:
    return set(extent) == {1}
