"""The few kinds of value that all operators come down to. None is in memory until it is stored."""

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from torch import fx

from .indexing import (
    ONE,
    ZERO,
    Bound,
    Index,
    Shape,
    Term,
    Unfusable,
    broadcast,
    flat,
    named,
    product,
    term,
)


@dataclass(frozen=True, eq=False)
class Value:
    shape: Shape
    operands: tuple["Value", ...]
    ctype: str = field(default="float", kw_only=True)
    """The C++ type that it has in memory."""
    order: int = field(default_factory=itertools.count().__next__, init=False)

    @cached_property
    def elements(self) -> int:
        """At the task's full size."""
        return product(self.shape).at_size()

    def __add__(self, other: "Operand") -> "Value":
        return formula("{0} + {1}", self, other)

    def __sub__(self, other: "Operand") -> "Value":
        return formula("{0} - {1}", self, other)

    def __mul__(self, other: "Operand") -> "Value":
        return formula("{0} * {1}", self, other)

    def __truediv__(self, other: "Operand") -> "Value":
        # One reciprocal then serves many elements, and their loop has no division's branches.
        if as_value(other).elements < self.elements:
            return self * formula("1.f / {0}", other)
        return formula("{0} / {1}", self, other)

    def __neg__(self) -> "Value":
        return formula("-{0}", self)


Operand = Value | float


@dataclass(frozen=True, eq=False)
class InputTensor(Value):
    """A tensor that Python hands to a kernel."""

    node: fx.Node
    is_on_host: bool


@dataclass(frozen=True, eq=False)
class Number(Value):
    """One that Python works out when the model runs."""

    node: fx.Node
    length: Term | None
    """The same, if it is a whole number."""


@dataclass(frozen=True, eq=False)
class Formula(Value):
    text: str
    """With a numbered field for each operand. The operands are broadcast."""


@dataclass(frozen=True, eq=False)
class Position(Value):
    """An integer that depends only on where the element is."""

    at: Callable[[Index], Term]


@dataclass(frozen=True, eq=False)
class Reindexed(Value):
    """Its operand's element at another index, or `fill` where a bound does not hold."""

    at: Callable[[Index], Sequence[Term]]
    bounds: Callable[[Index], Sequence[Bound]] = field(default=lambda index: ())
    fill: str = "0.f"
    is_window: bool = False
    is_packed: bool = False
    """Whether to make a copy in this layout, for the sake of the kernel that reads it."""


@dataclass(frozen=True)
class Split:
    """An axis as a sum of other axes."""

    lengths: Shape
    strides: Shape
    offset: Term = ZERO
    is_exact: bool = True
    """If not, some sums fall outside the axis."""


@dataclass(frozen=True, eq=False)
class Merge(Value):
    """Neighbouring dimensions as one. A kernel splits its loop there, and so need not divide."""

    dim: int
    split: Split


class Schedule(Enum):
    SERIAL = auto()
    """One thread loops over a small window."""
    TEAM = auto()
    """A team of threads shares each row."""
    SCAN = auto()
    """The same, with a result for each prefix."""
    TILED = auto()
    """A sum of the products of two operands, which workgroups share through LDS."""


@dataclass(frozen=True, eq=False)
class Reduction(Value):
    """Except in a scan, its `dims` have length 1. Its `ctype` names the reducer."""

    schedule: Schedule
    dims: tuple[int, ...]
    whole: Shape
    """The shape before it."""
    limits: Callable[[Index], dict[int, tuple[Term, Term]]] = field(default=lambda index: {})
    """For some `dims`, a dividend and a divisor. From their quotient on, every term is zero."""


def formula(text: str, *operands: Operand, ctype: str = "float") -> Value:
    values = tuple(map(as_value, operands))
    return Formula(broadcast([value.shape for value in values]), values, text, ctype=ctype)


def as_value(operand: Operand) -> Value:
    if isinstance(operand, Value):
        return operand
    if not isinstance(operand, int | float) or math.isnan(operand):
        raise Unfusable
    text = f"{abs(float(operand))!r}f" if abs(operand) < 3.403e38 else "INFINITY"
    return Formula((), (), f"(-{text})" if operand < 0 else text)


def as_length(number: object) -> Term:
    if isinstance(number, Number) and number.length is not None:
        return number.length
    if isinstance(number, int):
        return term(number)
    raise Unfusable


def count_of(lengths: Sequence[Term]) -> Value:
    return formula("float({0})", Position((), (), lambda index: product(lengths)))


def position(shape: Shape, dims: Sequence[int]) -> Value:
    """Each element's place among `dims`, counted as if they were one."""

    def at(index: Index) -> Term:
        return flat([index[d] for d in sorted(dims)], [shape[d] for d in sorted(dims)])

    return Position(tuple(n if d in dims else ONE for d, n in enumerate(shape)), (), at)


def relabelled(x: Value, labels: Sequence[Hashable], wanted: Sequence[Hashable]) -> Value:
    """Names each dimension, and puts them in another order. A new name has length 1."""
    lengths: dict[Hashable, Term] = {}
    for label, length in zip(labels, x.shape, strict=True):
        (lengths[label],) = broadcast([(lengths.get(label, ONE),), (length,)])
    if any(length != ONE for label, length in lengths.items() if label not in wanted):
        raise Unfusable
    places = [wanted.index(label) if label in wanted else None for label in labels]
    shape = tuple(lengths.get(label, ONE) for label in wanted)
    return Reindexed(
        shape, (x,), lambda i: [ZERO if p is None else i[p] for p in places], ctype=x.ctype
    )


def expanded(x: Value, shape: Shape) -> Value:
    return Reindexed(
        broadcast([shape, x.shape]), (x,), lambda i: i[len(i) - len(x.shape) :], ctype=x.ctype
    )


def grouped(x: Value, dim: int, groups: Term, members: Term) -> Value:
    shape = (*x.shape[:dim], groups, members, *x.shape[dim + 1 :])
    return Reindexed(
        shape, (x,), lambda i: (*i[:dim], i[dim] * members + i[dim + 1], *i[dim + 2 :])
    )


def merged(x: Value, dim: int, length: Term | None = None, split: Split | None = None) -> Value:
    """Without `split`, it undoes `grouped`."""
    split = split or Split(x.shape[dim : dim + 2], (x.shape[dim + 1], ONE))
    length = length or named(product(split.lengths))
    shape = (*x.shape[:dim], length, *x.shape[dim + len(split.lengths) :])
    return Merge(shape, (x,), dim, split, ctype=x.ctype)


def reduced(reducer: str, x: Value, dims: Sequence[int], schedule: Schedule) -> Value:
    """`reducer` is a type in reducers.h, and so is each element of the result."""
    is_scan = schedule is Schedule.SCAN
    shape = tuple(ONE if d in dims and not is_scan else n for d, n in enumerate(x.shape))
    return Reduction(shape, (x,), schedule, tuple(sorted(dims)), x.shape, ctype=reducer)


def member(reduction: Value, name: str = "value") -> Value:
    return formula(f"{{0}}.{name}", reduction)


def without(x: Value, dims: Sequence[int]) -> Value:
    """They have length 1."""
    labels = range(len(x.shape))
    return relabelled(x, labels, [d for d in labels if d not in dims])
