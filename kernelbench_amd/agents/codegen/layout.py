"""How each kind of kernel deals its axes to its threads. kernel.hip.j2 has the C++."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from .indexing import Axis, Term, product, settled
from .interface import Interface, source_of
from .kernel import Element, FusedKernel
from .statements import CodeScope, Emission
from .values import InputTensor, Reduction, Schedule, Value


class Layout:
    """A thread for each element, or for each pack of them."""

    kind = "map"

    def __init__(
        self, kernel: FusedKernel, targets: Mapping[Value, InputTensor], is_plain: bool
    ) -> None:
        self._kernel = kernel
        updated = [targets[result] for result in kernel.results if result in targets]
        self.interface = interface = Interface(kernel, updated)
        self.updated = [interface.operands[source_of(target)] for target in updated]
        new = [result for result in kernel.results if result not in targets]
        self.outputs = [interface.buffer(f"out{n}", result) for n, result in enumerate(new)]
        self.is_plain = is_plain
        self._emission = Emission(kernel, interface, is_plain)
        self._offset = kernel.offset(kernel.results[0], kernel.index)
        guards = [kernel.resolved(index) for index, _ in kernel.guards]
        self._output_terms = [self._offset, *guards, *self._emission.terms(kernel.outputs)]
        self.is_packed = False
        self._lay_out()
        multiples = list(self._emission.multiples)
        self.multiples = [interface.on_host(m) for m in multiples if not _has_factor(m, multiples)]
        self.lengths = [(name, interface.on_host(n)) for n, name in interface.lengths.items()]
        self.divisors = [(name, interface.on_host(n)) for n, name in interface.divisors.items()]

    def _lay_out(self) -> None:
        axes = self._kernel.axes
        self.is_packed = bool(axes) and self._can_pack([(self._kernel.outputs, axes[-1])])
        self.body = self._scope(None, axes[-1] if self.is_packed else None)
        self.body.locate("row", axes, self._output_terms)
        self._write(self.body)
        self.rows = self.interface.on_device(self.body.count)

    def _scope(self, outer: CodeScope | None, lane: Axis | None = None) -> CodeScope:
        scope = CodeScope(self._emission, outer)
        scope.lane = lane
        return scope

    def _write(self, scope: CodeScope) -> None:
        kernel = self._kernel
        scope.guards = scope.conditions(kernel.guards)
        pointers = self.updated or [output.name for output in self.outputs]
        for pointer, result, element in zip(pointers, kernel.results, kernel.outputs, strict=True):
            scope.store(pointer, result.ctype, self._offset, element)

    def _can_pack(self, sweeps: Iterable[tuple[Sequence[Element], Axis]]) -> bool:
        """Where a lane's loads are scattered, neighbouring threads do better than packs."""
        if self.is_plain or self._kernel.guards or self._kernel.has_windows:
            return False
        return all(self._stride(roots, [lane]) in (1, math.inf) for roots, lane in sweeps)

    def _stride(self, roots: Sequence[Element], axes: Sequence[Axis]) -> float:
        """The least step that these axes take in the largest tensor that `roots` read."""
        load = max(self._kernel.loads(roots), key=lambda e: e.value.elements, default=None)
        return _least_step(self._kernel.offset(load.value, load.index), axes) if load else math.inf


class TeamLayout(Layout):
    """A team of threads for each row. It sweeps the row for each reduction, and then writes."""

    kind = "team"

    def _lay_out(self) -> None:
        kernel, first = self._kernel, self._kernel.shared[0]
        self.is_scan = first.schedule is Schedule.SCAN
        rows = kernel.rows
        if self.is_scan:
            assert isinstance(first.value, Reduction)
            scanned = kernel.leaves([first.index[d] for d in first.value.dims])
            rows = [axis for axis in rows if axis not in scanned]
        sweeps = [(e.operands, kernel.leaves(e.loops)) for e in kernel.shared]
        sweeps.append((tuple(kernel.outputs), [axis for axis in kernel.axes if axis not in rows]))
        widest, columns = max(sweeps[:-1], key=lambda sweep: _count(sweep[1]))
        self.is_along_row = self._stride(widest, columns) <= self._stride(widest, rows)
        lanes = [(axes[-1:] if self.is_along_row else rows[-1:]) for _, axes in sweeps]
        pairs = zip(sweeps[:-1], lanes, strict=False)
        self.is_packed = self._can_pack((roots, lane[0]) for (roots, _), lane in pairs)
        lanes = [lane * self.is_packed for lane in lanes]

        terms = [self._emission.terms(roots) for roots, _ in sweeps[:-1]] + [self._output_terms]
        self.row = self._scope(None, *([] if self.is_along_row else lanes[0]))
        self.row.locate("row", rows, [t for some in terms for t in some])
        self.row.known |= {element: f"r{n}[v]" for n, element in enumerate(kernel.shared)}
        scopes = [self._scope(self.row, *lane) for lane in lanes]
        for scope, (_, axes), some in zip(scopes, sweeps, terms, strict=True):
            scope.locate("column", axes, some)
        *self.sweeps, self.body = scopes
        for scope, element in zip(self.sweeps, kernel.shared, strict=True):
            scope.result = scope.value(element.operands[0])
        self._write(self.body)
        self.reducers = [element.value.ctype for element in kernel.shared]
        self.rows = self.interface.on_device(self.row.count)
        self.columns = [self.interface.on_device(scope.count) for scope in scopes]


@dataclass(frozen=True)
class Factor:
    """One side of a product. Each index into it is its own axes' part plus the depth's."""

    own: CodeScope
    own_parts: list[str]
    depth: CodeScope
    depth_parts: list[str]
    element: CodeScope
    is_along_depth: bool


class TileLayout(Layout):
    """A workgroup for each tile of rows by columns. Axes that both sides have are a batch."""

    kind = "tile"

    def _lay_out(self) -> None:
        kernel, (sums,) = self._kernel, self._kernel.shared
        assert isinstance(sums.value, Reduction)
        limits = {
            sums.inner[d].axes[0]: limit
            for d, limit in sums.value.limits(sums.inner).items()
            if sums.inner[d]
        }
        self.is_ragged = bool(limits)
        dividends = [kernel.resolved(dividend) for dividend, _ in limits.values()]
        terms = [self._emission.terms([operand]) for operand in sums.operands]
        used = [{axis for t in (*some, *dividends) for axis in t.axes} for some in terms]
        own = [[axis for axis in kernel.axes if axis in used[n] - used[1 - n]] for n in (0, 1)]
        batch = [axis for axis in kernel.axes if axis not in (*own[0], *own[1])]
        across = self._side_of_columns(own)
        down = 1 - across
        own[down].sort(key=lambda axis: -self._stride([sums.operands[down]], [axis]))

        self.batch = self._scope(None)
        self.batch.locate("batch", batch, [*terms[0], *terms[1], *dividends, *self._output_terms])
        lengths = {
            axis: self.batch.define(f"({self.batch.index(dividend)}) / {self.batch.index(divisor)}")
            for axis, (dividend, divisor) in limits.items()
        }
        depth = kernel.leaves(sums.loops)
        self.factors = [
            self._factor(sums.operands[n], own[n], depth, lengths) for n in (down, across)
        ]
        self.depth = self.batch.index(self.factors[0].depth.count)

        self.column = self._scope(self.batch)
        self.column.locate("column", own[across], self._output_terms)
        self.body = self._scope(self.column)
        self.body.locate("row", own[down], self._output_terms)
        self.body.known[sums] = "sum"
        self._write(self.body)
        sides = (batch, own[down], own[across], depth)
        self.counts = [self.interface.on_device(product(a.length for a in axes)) for axes in sides]
        self.full_size = _count(own[down]), _count(own[across]), _count(depth)

    def _side_of_columns(self, own: Sequence[Sequence[Axis]]) -> int:
        """Neighbouring threads write neighbouring columns, unless those are too few for a tile."""
        steps = [_least_step(self._offset, [a for a in axes if a.length.symbols]) for axes in own]
        side = int(steps[1] < steps[0])
        return 1 - side if _count(own[side]) < min(_count(own[1 - side]), 32) else side

    def _factor(
        self, operand: Element, own: list[Axis], depth: list[Axis], lengths: dict[Axis, Term]
    ) -> Factor:
        terms = [t for t in self._emission.terms([operand]) if t.axes]
        deep = [t.part(depth) for t in terms]
        rest = [t - part for t, part in zip(terms, deep, strict=True)]
        scopes = [self._scope(self.batch) for _ in range(3)]
        scopes[0].locate("position", own, rest)
        scopes[1].locate("position", depth, deep, lengths)
        scopes[2].renamed = lambda index: f"at[{terms.index(index)}]"
        scopes[2].result = scopes[2].value(operand)
        is_along_depth = 4 * self._stride([operand], depth) <= self._stride([operand], own)
        own_parts, depth_parts = list(map(scopes[0].index, rest)), list(map(scopes[1].index, deep))
        return Factor(scopes[0], own_parts, scopes[1], depth_parts, scopes[2], is_along_depth)


def layout_of(
    kernel: FusedKernel, targets: Mapping[Value, InputTensor], prefers_plain: bool
) -> Layout:
    if prefers_plain and kernel.is_simple:
        return Layout(kernel, targets, True)
    if not kernel.shared:
        return Layout(kernel, targets, False)
    is_tiled = kernel.shared[0].schedule is Schedule.TILED
    return (TileLayout if is_tiled else TeamLayout)(kernel, targets, False)


def _count(axes: Sequence[Axis]) -> int:
    return product(axis.length for axis in axes).at_size()


def _least_step(offset: Term, axes: Sequence[Axis]) -> float:
    return min(
        (abs(offset.coefficient(axis).at_size()) or math.inf for axis in axes), default=math.inf
    )


def _has_factor(multiple: Term, others: Sequence[Term]) -> bool:
    """Whether one of the others divides it, which then says all there is to check."""
    multiple = settled(multiple)
    return any(
        other != multiple
        and other * product(s for s in multiple.symbols if s not in other.symbols) == multiple
        for other in map(settled, others)
    )
