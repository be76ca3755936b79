"""The operators that one kernel has taken on, and the axes that it runs along."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import torch
from torch import fx

from .tracing import Shape
from .values import (
    Axis,
    Dims,
    Formula,
    Load,
    Reduction,
    Unfusable,
    Value,
    is_one,
    overlaid,
    require_shape,
)


@dataclass(frozen=True)
class Split:
    """A channel axis as groups, and the channels within one."""

    whole: Axis
    groups: fx.Node | int
    outer: Axis
    inner: Axis


@dataclass
class Region:
    dims: Dims
    dtype: torch.dtype
    """That of every tensor which it reads or writes."""
    reduced: frozenset[Axis] = frozenset()
    split: Split | None = None
    values: dict[fx.Node, Value] = field(default_factory=dict)
    updates: list[tuple[Load, Value]] = field(default_factory=list)
    """Tensors that it changes in place."""
    operators: list[str] = field(default_factory=list)

    @classmethod
    def over(cls, shape: Shape, dtype: torch.dtype) -> "Region":
        if all(map(is_one, shape)):
            raise Unfusable
        return cls(tuple(None if is_one(extent) else Axis(extent) for extent in shape), dtype)

    def copy(self) -> "Region":
        return replace(
            self, values={**self.values}, updates=[*self.updates], operators=[*self.operators]
        )

    def leaves(self, dims: Iterable[Axis | None]) -> list[Axis]:
        split = self.split
        return [
            leaf
            for axis in filter(None, dims)
            for leaf in ((split.outer, split.inner) if split and axis is split.whole else (axis,))
        ]

    def frame(self, shape: Shape, known: list[Dims]) -> Dims:
        """The axes under an operator of this shape, some of whose operands are here already."""
        dims = overlaid([(None,) * len(shape), *known])
        if any(axis is None and not is_one(e) for axis, e in zip(dims, shape, strict=True)):
            dims = overlaid([dims, self.dims])
        require_shape(dims, shape)
        return dims

    def split_into(self, axis: Axis, groups: fx.Node | int) -> Split:
        if self.split is None and not self.reduced:
            self.split = Split(axis, groups, Axis(()), Axis(()))
        if self.split is None or (self.split.whole, self.split.groups) != (axis, groups):
            raise Unfusable
        return self.split

    def reduce(self, reducer: str, value: Value, axes: Iterable[Axis | None]) -> Reduction:
        """All of a kernel's reductions run along the same axes."""
        wanted = frozenset(self.leaves(axes))
        if not wanted or self.reduced not in (frozenset(), wanted):
            raise Unfusable
        if set(self.leaves(value.dims)) != set(self.leaves(self.dims)):
            raise Unfusable
        self.reduced = wanted
        return Reduction(reducer, value.expression)

    def field_of(self, reduction: Reduction, name: str, dims: Dims) -> Value:
        kept = tuple(None if set(self.leaves([axis])) <= self.reduced else axis for axis in dims)
        return Value(Formula(f"{{0}}[v].{name}", (reduction,)), kept)
