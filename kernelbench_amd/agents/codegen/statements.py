"""A kernel's elements as statements. statements.j2 has their C++."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from .indexing import ONE, Axis, Bound, Symbol, Term, product, settled, term
from .interface import Interface, source_of
from .kernel import Element, FusedKernel
from .scalar_types import FLOATS
from .values import Formula, Number, Position, Reindexed

_LANE = Symbol()
_MOST_UNROLLED = 64


@dataclass(frozen=True)
class Definition:
    name: str
    text: str
    kind = "definition"


@dataclass(frozen=True)
class Loop:
    name: str
    reducer: str
    counters: list[tuple[str, str]]
    is_unrolled: bool
    statements: list["Statement"]
    addend: str
    kind = "loop"


@dataclass(frozen=True)
class Branch:
    name: str
    ctype: str
    fill: str
    bounds: list[tuple[str, str]]
    statements: list["Statement"]
    result: str
    kind = "branch"


Statement = Definition | Loop | Branch


@dataclass(frozen=True)
class MemoryAccess:
    pointer: str
    offset: str
    name: str
    """Of the pack, if it is one."""
    ctype: str = ""
    value: str = ""


@dataclass
class Emission:
    """What all the scopes of one kernel share."""

    kernel: FusedKernel
    interface: Interface
    is_plain: bool
    names: dict[Symbol, str] = field(default_factory=lambda: {_LANE: "v"})
    multiples: dict[Term, None] = field(default_factory=dict)
    """Packs are aligned only if their width divides these."""
    count: int = 0

    def name(self, prefix: str) -> str:
        self.count += 1
        return f"{prefix}{self.count - 1}"

    def terms(self, roots: Sequence[Element]) -> list[Term]:
        """Every index that the statements for these will hold."""
        return list(dict.fromkeys(map(self.kernel.resolved, self._terms(roots, set()))))

    def _terms(self, roots: Sequence[Element], seen: set[Element]) -> Iterator[Term]:
        for element in roots:
            if element in seen or (element in self.kernel.shared and not self.is_plain):
                continue
            seen.add(element)
            if element.is_loaded:
                yield self.kernel.offset(element.value, element.index)
            elif isinstance(element.value, Position):
                yield element.value.at(element.index)
            yield from (index for index, _ in element.bounds)
            yield from self._terms(element.operands, seen)


class CodeScope:
    """One scope. `lane` is the axis that its packs run along."""

    def __init__(self, emission: Emission, outer: "CodeScope | None" = None) -> None:
        self._emission = emission
        self.known: dict[object, str] = dict(outer.known) if outer else {}
        self._merged: set[Axis] = set(outer._merged) if outer else set()
        self.lane: Axis | None = outer.lane if outer else None
        self.renamed: Callable[[Term], str] | None = outer.renamed if outer else None
        self.coordinates: list[Definition] = []
        self.packs: list[MemoryAccess] = []
        self.statements: list[Statement] = []
        self.stores: list[MemoryAccess] = []
        self.guards: list[tuple[str, str]] = []
        self.count = ONE
        self.result = ""

    def locate(
        self,
        flat: str,
        axes: Sequence[Axis],
        terms: Sequence[Term],
        lengths: Mapping[Axis, Term] = {},
    ) -> None:
        """Works out the axes from one count. Neighbours that every term takes as one stay one."""
        emission = self._emission
        groups: list[tuple[Axis, Term]] = []
        before = None
        for axis in axes:
            length = lengths.get(axis) or settled(axis.length)
            if before and all(t.coefficient(before) == t.coefficient(axis) * length for t in terms):
                self._merged.add(before)
                length *= groups.pop()[1]
            groups.append((before := axis, length))
        self.count = product(length for _, length in groups)
        if groups and groups[-1][0] is self.lane:
            emission.multiples[groups[-1][1]] = None
        used = {axis for t in terms for axis in t.axes}
        while any(axis in used for axis, _ in groups):
            (axis, length), own = groups.pop(), flat
            if groups and (emission.is_plain or length.axes):
                size = self.index(length)
                size = f"({size})" if " " in size else size
                own, flat = f"{flat} % {size}", f"{flat} / {size}"
            elif groups:
                by = emission.interface.divisor(length)
                own, flat = f"{by}.remainder({flat})", f"{by}.quotient({flat})"
            if axis in used:
                self.coordinates.append(Definition(self._name(axis), own))

    def _name(self, axis: Symbol) -> str:
        names = self._emission.names
        return names.setdefault(axis, f"i{len(names) - 1}")

    def define(self, text: str) -> Term:
        """A length that differs between workgroups."""
        self.coordinates.append(Definition(self._name(symbol := Axis(ONE)), text))
        return term(symbol)

    def index(self, index: Term, is_per_lane: bool = True) -> str:
        index = self._emission.kernel.resolved(index)
        if self.renamed and index.axes:
            return self.renamed(index)
        index -= index.part(self._merged)
        if self.lane and is_per_lane:
            index += index.coefficient(self.lane) * _LANE
        return self._emission.interface.index(index, self._emission.names)

    def conditions(self, bounds: Sequence[Bound]) -> list[tuple[str, str]]:
        return [(self.index(at), self._emission.interface.on_device(limit)) for at, limit in bounds]

    def store(self, pointer: str, ctype: str, offset: Term, element: Element) -> None:
        value = self.value(element)
        pack = f"b{len(self.stores)}" * self._is_pack(offset)
        self.stores.append(MemoryAccess(pointer, self.index(offset, not pack), pack, ctype, value))

    def value(self, element: Element) -> str:
        if element not in self.known:
            self.known[element] = self._text(element)
        return self.known[element]

    def _text(self, element: Element) -> str:
        value, emission = element.value, self._emission
        if element.is_loaded:
            return self._load(element)
        if isinstance(value, Number):
            emission.interface.floats[name := emission.interface.number(value.node)] = None
            return name
        if isinstance(value, Position):
            return self._defined(self.index(value.at(element.index)))
        if isinstance(value, Formula):
            operands = list(map(self.value, element.operands))
            if emission.is_plain and value.text == "{0}.value":
                return operands[0]  # Its loops add to a plain float.
            return self._defined(value.text.format(*operands)) if operands else value.text
        inner = CodeScope(emission, self)
        loops = emission.kernel.leaves(element.loops)
        counters = [
            (inner._name(axis), emission.interface.on_device(axis.length)) for axis in loops
        ]
        result = " * ".join(map(inner.value, element.operands))
        name = emission.name("t")
        if isinstance(value, Reindexed):
            ctype = "ArgMax" if value.ctype == "ArgMax" else "float"
            bounds = self.conditions(element.bounds)
            self.statements.append(
                Branch(name, ctype, value.fill, bounds, inner.statements, result)
            )
        else:
            trips = settled(product(axis.length for axis in loops)).constant
            is_unrolled = trips is not None and trips <= _MOST_UNROLLED
            self.statements.append(
                Loop(name, value.ctype, counters, is_unrolled, inner.statements, result)
            )
        return name

    def _defined(self, text: str) -> str:
        if text not in self.known:
            self.known[text] = self._emission.name("t")
            self.statements.append(Definition(self.known[text], text))
        return self.known[text]

    def _load(self, element: Element) -> str:
        value, emission = element.value, self._emission
        pointer = emission.interface.operands[source_of(value)]
        offset = emission.kernel.offset(value, element.index)
        if self._is_pack(offset):
            self.packs.append(MemoryAccess(pointer, self.index(offset, False), emission.name("a")))
            text = f"{self.packs[-1].name}.at[v]"
        else:
            text = f"{pointer}[{self.index(offset)}]"
        is_narrow = value.ctype in FLOATS and value.ctype != "float"
        return self._defined(f"float({text})" if is_narrow else text)

    def _is_pack(self, offset: Term) -> bool:
        if not self.lane or offset.coefficient(self.lane) != ONE:
            return False
        others = offset - offset.part({*self._merged, self.lane})
        strides = [*map(others.coefficient, others.axes), others - others.part(others.axes)]
        self._emission.multiples |= dict.fromkeys(filter(None, strides))
        return True
