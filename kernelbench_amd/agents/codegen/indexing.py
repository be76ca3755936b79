"""The one way in which kernels index: sums of loop axes, each times a product of lengths."""

import itertools
import math
import operator
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

from torch import fx

Extent = tuple[int, ...]
"""A length at each size that was traced, the full one first."""


class Unfusable(Exception):
    """No kernel can take on this operator, with these arguments."""


@dataclass(eq=False)
class Symbol:
    order: int = field(default_factory=itertools.count().__next__, init=False)


_Monomial = tuple[Symbol, ...]


@dataclass(frozen=True)
class Term:
    """A polynomial in symbols, with whole coefficients."""

    parts: frozenset[tuple[_Monomial, int]] = frozenset()

    def __add__(self, other: "Termlike") -> "Term":
        return _collected([*self.parts, *term(other).parts])

    def __mul__(self, other: "Termlike") -> "Term":
        pairs = itertools.product(self.parts, term(other).parts)
        return _collected((_sorted(a + b), m * n) for (a, m), (b, n) in pairs)

    def __sub__(self, other: "Termlike") -> "Term":
        return self + term(other) * -1

    def __bool__(self) -> bool:
        return bool(self.parts)

    @property
    def symbols(self) -> _Monomial:
        return _sorted({symbol for monomial, _ in self.parts for symbol in monomial})

    @property
    def axes(self) -> list["Axis"]:
        return [symbol for symbol in self.symbols if isinstance(symbol, Axis)]

    @property
    def is_symbol(self) -> bool:
        return self in map(term, self.symbols)

    @property
    def constant(self) -> int | None:
        return None if self.symbols else sum(factor for _, factor in self.parts)

    def coefficient(self, axis: Symbol) -> "Term":
        having = self.part([axis]).parts
        return _collected((tuple(s for s in m if s is not axis), n) for m, n in having)

    def part(self, axes: Collection[Symbol]) -> "Term":
        """What it has of these axes."""
        return Term(frozenset(p for p in self.parts if any(s in axes for s in p[0])))

    def replaced(self, replace: Callable[[Symbol], "Termlike"]) -> "Term":
        return sum((product(map(replace, monomial)) * n for monomial, n in self.parts), ZERO)

    def at_size(self, size: int = 0) -> int:
        """It must have no axes."""
        return sum(
            factor * math.prod(s.extent[size] for s in monomial if isinstance(s, Length))
            for monomial, factor in self.parts
        )

    def text(self, name: Callable[[Symbol], str]) -> str:
        words = []
        for monomial, n in sorted(self.parts, key=lambda p: (not p[0], [s.order for s in p[0]])):
            factors = [str(abs(n))] * (abs(n) != 1 or not monomial) + list(map(name, monomial))
            words.append(f"{'-' if n < 0 else '+'} {' * '.join(factors)}")
        return " ".join(words).removeprefix("+ ") or "0"


Termlike = Term | Symbol | int
Shape = tuple[Term, ...]
Index = tuple[Term, ...]
Bound = tuple[Term, Term]
"""Holds where the first is at least 0, and less than the second."""


def term(value: Termlike) -> Term:
    if isinstance(value, Term):
        return value
    if not isinstance(value, Symbol | int):
        raise Unfusable
    return _collected([((value,), 1) if isinstance(value, Symbol) else ((), value)])


def product(factors: Iterable[Termlike]) -> Term:
    result = ONE
    for factor in factors:
        result *= factor
    return result


def _sorted(symbols: Iterable[Symbol]) -> _Monomial:
    return tuple(sorted(symbols, key=operator.attrgetter("order")))


def _collected(parts: Iterable[tuple[_Monomial, int]]) -> Term:
    sums: Counter[_Monomial] = Counter()
    for monomial, factor in parts:
        sums[monomial] += factor
    return Term(frozenset((monomial, factor) for monomial, factor in sums.items() if factor))


ZERO, ONE = term(0), term(1)


@dataclass(eq=False)
class Axis(Symbol):
    """A loop's counter."""

    length: Term


@dataclass(eq=False)
class Length(Symbol):
    """A whole number that the host works out at each call, so that a kernel fits every size."""

    extent: Extent
    text: str
    """C++, with a numbered field for each operand."""
    operands: tuple[fx.Node | Term, ...]
    equal: Term | None = None
    """An earlier length, or a constant, that an operator needs this one to be."""


def derived(text: str, work_out: Callable[..., int], *operands: Termlike) -> Term:
    terms = [settled(term(operand)) for operand in operands]
    sizes = [len(s.extent) for t in terms for s in t.symbols if isinstance(s, Length)]
    extent = tuple(work_out(*(t.at_size(n) for t in terms)) for n in range(max(sizes, default=1)))
    if not sizes or set(extent) == {1}:
        return term(extent[0])
    return term(Length(extent, text, tuple(terms)))


def named(length: Termlike) -> Term:
    """As one symbol, which a later kernel can read from a tensor's shape."""
    length = term(length)
    return length if length.is_symbol else derived("{0}", int, length)


def quotient(dividend: Termlike, divisor: Termlike) -> Term:
    if term(divisor) == ONE:
        return named(dividend)
    return derived("({0}) / ({1})", operator.floordiv, dividend, divisor)


def least(first: Termlike, second: Termlike) -> Term:
    return derived("std::min<int64_t>({0}, {1})", min, first, second)


def settled(value: Term) -> Term:
    """With one symbol for all the lengths that are known to be equal."""
    if not any(isinstance(s, Length) and s.equal for s in value.symbols):
        return value
    return value.replaced(lambda s: settled(s.equal) if isinstance(s, Length) and s.equal else s)


def equate(first: Term, second: Term) -> Term:
    """Each is a constant or one length."""
    kept, other = sorted(map(settled, (first, second)), key=lambda t: [s.order for s in t.symbols])
    if kept != other:
        if not other.symbols or not isinstance(length := other.symbols[0], Length):
            raise Unfusable
        if any(kept.at_size(size) != value for size, value in enumerate(length.extent)):
            raise Unfusable
        length.equal = kept
    return kept


def fixed(length: Term) -> Term:
    """A constant in its place, if it is the same at every size. A loop over it can be unrolled."""
    try:
        return equate(length, term(length.at_size()))
    except Unfusable:
        return length


def broadcast(shapes: Sequence[Shape]) -> Shape:
    rank = max(map(len, shapes), default=0)
    result = [ONE] * rank
    for shape in shapes:
        for n, length in enumerate(shape, rank - len(shape)):
            if length != ONE:
                result[n] = length if result[n] == ONE else equate(result[n], length)
    return tuple(result)


def flat(index: Sequence[Term], shape: Sequence[Term]) -> Term:
    """The offset of an element in a contiguous tensor."""
    offset = ZERO
    for position, length in zip(index, shape, strict=True):
        offset = offset * length + position
    return offset
