"""What one kernel computes: its results' elements, traced back to tensors that are in memory."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from .indexing import ONE, ZERO, Axis, Bound, Index, Symbol, Term, flat, settled, term
from .scalar_types import ATEN_NAMES
from .values import Formula, InputTensor, Merge, Reduction, Reindexed, Schedule, Split, Value

_MOST_OVERLAP = 4


class Conflict(Exception):
    """The kernel cannot compute this value along with the rest."""

    def __init__(self, value: Value, is_final: bool = False) -> None:
        self.value = value
        self.is_final = is_final
        """If not, it is as good to store a later value that has all the uses of this one."""


@dataclass(frozen=True, eq=False)
class Element:
    value: Value
    index: Index
    operands: tuple["Element", ...] = ()
    is_loaded: bool = False
    loops: tuple[Axis, ...] = ()
    """Of a reduction."""
    inner: Index = ()
    """The index of a reduction's operands."""
    bounds: tuple[Bound, ...] = ()

    @property
    def schedule(self) -> Schedule | None:
        is_computed = isinstance(self.value, Reduction) and not self.is_loaded
        return self.value.schedule if is_computed else None  # type: ignore[attr-defined]


class FusedKernel:
    """Raises `Conflict` unless one launch can compute `results`, which have one shape."""

    def __init__(self, results: Sequence[Value], stored: Collection[Value]) -> None:
        self.results, self._stored = results, stored
        self._elements: dict[tuple[Value, Index], Element] = {}
        self._splits: dict[Axis, tuple[Split, Index]] = {}
        self.visited: dict[Value, int] = {}
        """Each value that it computes, with the number of elements that it computes of it."""
        self.guards: list[Bound] = []
        """Where one does not hold, the loops have left the results."""
        self.index = tuple(ZERO if n == ONE else term(Axis(n)) for n in results[0].shape)
        self._passes = results[0].elements
        self.outputs = [self._element(result, self.index) for result in results]
        self.axes = self.leaves(self.index)
        reductions = [e for e in dict.fromkeys(self._elements.values()) if e.schedule]
        self.shared = [e for e in reductions if e.schedule is not Schedule.SERIAL]
        """The reductions that take several threads, each after those that it needs."""
        self.rows = self._check_shared()
        """The axes that they do not reduce."""
        for element in reductions:
            if element not in self.shared and self.visited[element.value] > element.value.elements:
                raise Conflict(element.value)

    @property
    def has_windows(self) -> bool:
        return any(e.bounds or e.schedule is Schedule.SERIAL for e in self._elements.values())

    @property
    def is_simple(self) -> bool:
        """Whether a thread for each element will do, with nothing but floats to add to."""
        partial = [e for e in self._elements.values() if e.value.ctype not in ATEN_NAMES]
        loops = (Schedule.SERIAL, Schedule.TILED)
        is_plain = all(e.schedule in loops and e.value.ctype in ("Sum", "Max") for e in partial)
        return is_plain and all(result.ctype in ATEN_NAMES for result in self.results)

    def resolved(self, index: Term) -> Term:
        """In the axes that are left after all the splits."""

        def replace(symbol: Symbol) -> Term | Symbol:
            if not isinstance(symbol, Axis) or symbol not in self._splits:
                return symbol
            split, parts = self._splits[symbol]
            return self.resolved(sum(map(Term.__mul__, parts, split.strides), split.offset))

        return settled(index.replaced(replace) if self._splits else index)

    def leaves(self, index: Sequence[Term | Axis]) -> list[Axis]:
        """From the slowest to the fastest."""
        return [
            leaf
            for position in index
            for axis in term(position).axes
            for leaf in (self.leaves(self._splits[axis][1]) if axis in self._splits else [axis])
        ]

    def offset(self, value: Value, index: Index) -> Term:
        return self.resolved(flat(index, value.shape))

    def loads(self, roots: Sequence[Element] | None = None) -> Iterator[Element]:
        pending, seen = list(reversed(roots or self.outputs)), set()
        while pending:
            if (element := pending.pop()) not in seen:
                seen.add(element)
                pending += reversed(element.operands)
                if element.is_loaded:
                    yield element

    def _element(self, value: Value, index: Sequence[Term]) -> Element:
        """`index` may be that of a larger shape, to which the value is broadcast."""
        given = index[len(index) - len(value.shape) :]
        index = tuple(ZERO if n == ONE else i for n, i in zip(value.shape, given, strict=True))
        if (value, index) not in self._elements:
            if isinstance(value, InputTensor) or (
                value in self._stored and value not in self.results
            ):
                self._elements[value, index] = Element(value, index, is_loaded=True)
            else:
                self.visited[value] = self.visited.get(value, 0) + self._passes
                self._elements[value, index] = self._computed(value, index)
        return self._elements[value, index]

    def _computed(self, value: Value, index: Index) -> Element:
        if isinstance(value, Merge):
            parts = self._parts(value, index[value.dim])
            inner = (*index[: value.dim], *parts, *index[value.dim + 1 :])
            return self._element(value.operands[0], inner)
        if isinstance(value, Reindexed):
            if value.is_window and value.elements > _MOST_OVERLAP * value.operands[0].elements:
                self._require_in_memory(value)
            operand = self._element(value.operands[0], value.at(index))
            bounds = tuple(value.bounds(index))
            return Element(value, index, (operand,), bounds=bounds) if bounds else operand
        if isinstance(value, Reduction):
            return self._reduced(value, index)
        operands = tuple(self._element(operand, index) for operand in value.operands)
        is_same = isinstance(value, Formula) and value.text == "{0}"
        return operands[0] if is_same else Element(value, index, operands)

    def _reduced(self, value: Reduction, index: Index) -> Element:
        loops = {d: Axis(value.whole[d]) for d in value.dims if value.whole[d] != ONE}
        inner = tuple(term(loops[d]) if d in loops else i for d, i in enumerate(index))
        if value.schedule is Schedule.TILED:
            for operand in value.operands:
                self._require_in_memory(operand)
        outer, self._passes = self._passes, value.operands[0].elements
        operands = tuple(self._element(operand, inner) for operand in value.operands)
        self._passes = outer
        return Element(value, index, operands, loops=tuple(loops.values()), inner=inner)

    def _require_in_memory(self, value: Value) -> None:
        """Many threads read each of its elements, and each would compute it again."""
        while isinstance(value, Reindexed | Merge) and value not in self._stored:
            (value,) = value.operands
        if value.operands and value not in self._stored:
            raise Conflict(value, is_final=True)

    def _parts(self, value: Merge, position: Term) -> Index:
        split = value.split
        long = [n for n, length in enumerate(split.lengths) if length != ONE]
        if split.is_exact and len(long) <= 1:
            return tuple(position if n in long else ZERO for n in range(len(split.lengths)))
        if not (position.is_symbol and position.axes):
            raise Conflict(value)
        (axis,) = position.axes
        if axis not in self._splits:
            parts = tuple(ZERO if n == ONE else term(Axis(n)) for n in split.lengths)
            self._splits[axis] = split, parts
            if not split.is_exact:
                if position not in self.index:
                    raise Conflict(value)
                self.guards.append((position, axis.length))
        if self._splits[axis][0] != split:
            raise Conflict(value)
        return self._splits[axis][1]

    def _check_shared(self) -> list[Axis]:
        """The latest has its way. A product or a scan has a kernel to itself."""
        rows: set[Axis] | None = None
        is_all_teams = True
        for element in sorted(self.shared, key=lambda e: -e.value.order):
            positions = [position for position in element.index if position]
            axes = self.leaves(positions)
            is_direct = all(position.is_symbol and position.axes for position in positions)
            is_all_teams &= element.schedule is Schedule.TEAM
            if not is_direct or len(set(axes)) < len(axes) or not set(axes) <= set(self.axes):
                raise Conflict(element.value)
            wanted = rows if is_all_teams else set(self.axes)
            if wanted not in (None, set(axes)) or (rows is not None and not is_all_teams):
                raise Conflict(element.value)
            rows = set(axes)
        return [axis for axis in self.axes if rows is None or axis in rows]
