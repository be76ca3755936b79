"""From a region to the indices, loads and statements of its kernel. fused.hip.j2 has the C++."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from torch import fx

from .region import Region
from .values import Axis, Dims, Expression, Formula, Load, Number, Reduction

_Address = tuple[str, str]
"""A pointer, and an offset from it."""


@dataclass
class Body:
    """What a thread does with one pack."""

    loads: list[tuple[str, _Address, bool]] = field(default_factory=list)
    steps: list[tuple[str, str]] = field(default_factory=list)
    stores: list[tuple[str, _Address, str]] = field(default_factory=list)
    addend: str = ""


class Layout:
    """Neighbouring axes that every tensor either has or lacks together are indexed as one group."""

    def __init__(
        self, region: Region, results: Sequence[fx.Node], name: str, prefers_plain: bool
    ) -> None:
        self._region = region
        self.name = name
        self.dtype = region.dtype
        self.summary = ", ".join(region.operators)
        values = [region.values[node] for node in results]
        roots = [value.expression for value in (*values, *(new for _, new in region.updates))]
        parts = list(_in_order(roots, set()))
        self._loads = [part for part in parts if isinstance(part, Load)]
        self._reductions = [part for part in parts if isinstance(part, Reduction)]
        self.is_plain = prefers_plain and not self._reductions
        self._tensors = _named("in", (load.tensor for load in self._loads))
        numbers = [part.node for part in parts if isinstance(part, Number)]
        if region.split and isinstance(region.split.groups, fx.Node):
            numbers.append(region.split.groups)
        self._numbers = _named("number", numbers)
        self._groups = self._grouped()
        is_reduced = [group[0] in region.reduced for group in self._groups]
        self._column_groups = [n for n, reduced in enumerate(is_reduced) if reduced]
        self._row_groups = [n for n, reduced in enumerate(is_reduced) if not reduced]

        self.operands = [*self._tensors, *self._numbers]
        self.arguments = [*self._tensors.values(), *self._numbers.values()]
        self.numbers = list(self._numbers.values())
        self.parameters = [f"torch::Tensor {tensor}" for tensor in self._tensors.values()]
        self.parameters += [f"double {number}" for number in self.numbers]
        self.inputs = {self._tensors[x.tensor]: self._size(self._of(x.dims)) for x in self._loads}
        self.updated = [self._tensors[old.tensor] for old, _ in region.updates]
        self.outputs = [(f"out{n}", self._shape(value.dims)) for n, value in enumerate(values)]
        self.extents = [
            (f"n{n}", " * ".join(map(self._extent, group))) for n, group in enumerate(self._groups)
        ]
        self.rows, self.columns = self._size(self._row_groups), self._size(self._column_groups)
        self.is_along_row = is_reduced[-1]
        self.row_coordinates = _coordinates("row", self._row_groups)
        self.column_coordinates = _coordinates("column", self._column_groups)

        self.reductions = [(part.reducer, self._body([], part)) for part in self._reductions]
        writes = [(f"out{n}", value.dims, value.expression) for n, value in enumerate(values)]
        writes += [(self._tensors[x.tensor], x.dims, new.expression) for x, new in region.updates]
        self.row_body = self._body([w for w in writes if self._of(w[1]) == self._row_groups])
        self.column_body = self._body([w for w in writes if self._of(w[1]) != self._row_groups])

    def _grouped(self) -> list[list[Axis]]:
        region = self._region
        patterns = [region.reduced, *(set(region.leaves(load.dims)) for load in self._loads)]
        runs = itertools.groupby(region.leaves(region.dims), lambda a: [a in p for p in patterns])
        return [list(axes) for _, axes in runs]

    def _of(self, dims: Dims) -> list[int]:
        axes = self._region.leaves(dims)
        return [n for n, group in enumerate(self._groups) if group[0] in axes]

    def _size(self, groups: Sequence[int]) -> str:
        return " * ".join(f"n{n}" for n in groups) or "1"

    def _shape(self, dims: Dims) -> list[str]:
        return [self._extent(axis) if axis else "int64_t(1)" for axis in dims]

    def _extent(self, axis: Axis) -> str:
        if (split := self._region.split) and axis in (split.outer, split.inner):
            groups = split.groups
            count = f"int64_t({self._numbers[groups] if isinstance(groups, fx.Node) else groups})"
            return count if axis is split.outer else f"({self._extent(split.whole)} / {count})"
        having = (load for load in self._loads if axis in load.dims)
        load = max(having, key=lambda load: len(self._region.leaves(load.dims)))
        return f"{self._tensors[load.tensor]}.size({load.dims.index(axis)})"

    def _offset(self, dims: Dims) -> str:
        if (groups := self._of(dims)) == self._row_groups:
            return "row"
        offset = f"i{groups[0]}" if groups else "0"
        for n in groups[1:]:
            offset = f"({offset}) * n{n} + i{n}" if "+" in offset else f"{offset} * n{n} + i{n}"
        return offset

    def _body(
        self, writes: list[tuple[str, Dims, Expression]], reduction: Reduction | None = None
    ) -> Body:
        body = Body()
        names: dict[Expression, str] = {x: f"r{n}" for n, x in enumerate(self._reductions)}
        known: dict[object, str] = {}
        roots = [reduction.operand] if reduction else [expression for *_, expression in writes]
        for part in _in_order(roots, set(names)):
            if isinstance(part, Number):
                names[part] = self._numbers[part.node]
            elif isinstance(part, Load):
                address = (self._tensors[part.tensor], self._offset(part.dims))
                if address not in known:
                    is_pack = not self.is_plain and len(self._groups) - 1 in self._of(part.dims)
                    body.loads.append((name := f"a{len(body.loads)}", address, is_pack))
                    known[address] = f"float({name}.at[v])" if is_pack else name
                names[part] = known[address]
            elif isinstance(part, Formula):
                text = part.text.format(*(names[operand] for operand in part.operands))
                if part.operands and text not in known:
                    known[text] = f"t{len(body.steps)}"
                    body.steps.append((known[text], text))
                names[part] = known.get(text, text)
        body.addend = names[reduction.operand] if reduction else ""
        for n, (pointer, dims, expression) in enumerate(writes):
            body.stores.append((f"b{n}", (pointer, self._offset(dims)), names[expression]))
        return body


def _named(prefix: str, nodes: Iterable[fx.Node]) -> dict[fx.Node, str]:
    return {node: f"{prefix}{n}" for n, node in enumerate(dict.fromkeys(nodes))}


def _in_order(roots: Iterable[Expression], seen: set[Expression]) -> Iterator[Expression]:
    """Each after all that it needs."""
    for root in roots:
        if root not in seen:
            seen.add(root)
            if isinstance(root, Formula | Reduction):
                needs = root.operands if isinstance(root, Formula) else (root.operand,)
                yield from _in_order(needs, seen)
            yield root


def _coordinates(index: str, groups: Sequence[int]) -> list[tuple[str, str]]:
    lines = []
    for n in reversed(groups):
        lines.append((f"i{n}", index if n == groups[0] else f"{index} % n{n}"))
        index = f"{index} / n{n}"
    return lines
