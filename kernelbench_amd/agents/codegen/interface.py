"""What the host hands to one kernel: tensors, numbers, and the lengths that it works out."""

from collections.abc import Iterable
from dataclasses import dataclass

from torch import fx

from .indexing import ZERO, Length, Symbol, Term, product, settled, term
from .kernel import FusedKernel
from .scalar_types import ATEN_NAMES
from .values import InputTensor, Value

Source = fx.Node | Value
"""Something that the Python of a submission has a name for."""

# packs.h has the same limit. It leaves room for padding, and for tiles past the end.
_MOST_NARROW_ELEMENTS = 3 << 29


@dataclass(frozen=True)
class TensorParameter:
    name: str
    ctype: str
    shape: list[str]
    is_on_host: bool

    @property
    def dtype(self) -> str | None:
        """None for the partial result of a reduction, which is held in floats."""
        return ATEN_NAMES.get(self.ctype)


def source_of(value: Value) -> Source:
    return value.node if isinstance(value, InputTensor) else value


def _is_on_host(value: Value) -> bool:
    return isinstance(value, InputTensor) and value.is_on_host


class Interface:
    def __init__(self, kernel: FusedKernel, targets: Iterable[InputTensor]) -> None:
        loaded = sorted(
            (e.value for e in kernel.loads()), key=lambda v: (_is_on_host(v), -v.elements)
        )
        self._tensors = {source_of(value): value for value in (*loaded, *targets)}
        self.operands: dict[Source, str] = {s: f"in{n}" for n, s in enumerate(self._tensors)}
        self.numbers: dict[fx.Node, str] = {}
        self.floats: dict[str, None] = {}
        """The numbers that device code uses."""
        self.lengths: dict[Term, str] = {}
        self.divisors: dict[Term, str] = {}
        self.locals: dict[Symbol, tuple[str, str]] = {}
        self._shapes = [value.shape for value in (*loaded, *kernel.results)]
        self.inputs = [self.buffer(self.operands[s], value) for s, value in self._tensors.items()]

    @property
    def is_wide(self) -> bool:
        """Whether it needs indices of 64 bits."""
        counts = [*map(product, self._shapes), *self.lengths]
        return any(count.at_size() >= _MOST_NARROW_ELEMENTS for count in counts)

    def buffer(self, name: str, value: Value) -> TensorParameter:
        return TensorParameter(
            name, value.ctype, list(map(self.on_host, value.shape)), _is_on_host(value)
        )

    def number(self, node: fx.Node) -> str:
        return self.numbers.setdefault(node, f"number{len(self.numbers)}")

    def on_host(self, length: Term) -> str:
        return settled(length).text(self._read)

    def on_device(self, length: Term) -> str:
        if (constant := (length := settled(length)).constant) is not None:
            return str(constant)
        return self.lengths.setdefault(length, f"n{len(self.lengths)}")

    def divisor(self, length: Term) -> str:
        return self.divisors.setdefault(settled(length), f"by{len(self.divisors)}")

    def index(self, index: Term, names: dict[Symbol, str]) -> str:
        """Each product of lengths in it becomes one argument."""
        by_axes: dict[tuple[Symbol, ...], Term] = {}
        for monomial, factor in sorted(index.parts, key=lambda p: [s.order for s in p[0]]):
            axes = tuple(s for s in monomial if not isinstance(s, Length))
            stride = product(s for s in monomial if isinstance(s, Length)) * factor
            by_axes[axes] = by_axes.get(axes, ZERO) + stride
        short, known = ZERO, dict(names)
        for axes, stride in by_axes.items():
            if stride.symbols:
                known[symbol := Symbol()] = self.on_device(stride)
                stride = term(symbol)
            short += product(axes) * stride
        return short.text(known.__getitem__)

    def _read(self, length: Symbol) -> str:
        assert isinstance(length, Length)
        for source, value in self._tensors.items():
            if term(length) in (shape := list(map(settled, value.shape))):
                return f"{self.operands[source]}.size({shape.index(term(length))})"
        if length not in self.locals:
            text = length.text.format(*(self._operand(o, length) for o in length.operands))
            self.locals[length] = f"length{len(self.locals)}", text
        return self.locals[length][0]

    def _operand(self, operand: fx.Node | Term, length: Length) -> str:
        if isinstance(operand, Term):
            return self.on_host(operand)
        if ".size(" not in length.text:
            return self.number(operand)
        return self.operands.setdefault(operand, f"in{len(self.operands)}")
