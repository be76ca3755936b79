"""Finds one rule, such as a constant factor, that gives the values of all the wrong elements."""

import math
from collections.abc import Callable, Iterator, Sequence

import torch

from ...runtime.callee import POISON_BYTES
from .comparison import WrongElements

UNWRITTEN = "memory or LDS that nothing wrote"
POISON_MARKS = f" that marks {UNWRITTEN}"
# Fewer elements follow some rule by chance.
_FEWEST = 4
# A rule has to explain all but this share of each element's error.
_UNEXPLAINED = 0.05
_GLANCE = 256

_Test = Callable[[WrongElements], torch.Tensor]


class WrongValues:
    def __init__(self, expected: torch.Tensor, inputs: Sequence[torch.Tensor]) -> None:
        self._expected = expected
        self._inputs = inputs
        self._count = 0
        self._is_poison = True
        self._rules: list[tuple[str, _Test]] = []
        """Those that have held so far, the most telling first."""

    def add(self, wrong: WrongElements) -> None:
        rules = self._rules if self._count else self._guesses(wrong)
        # A glance refutes most rules.
        glance = WrongElements(*(values[:_GLANCE] for values in vars(wrong).values()))
        self._rules = [(w, test) for w, test in rules if test(glance).all() and test(wrong).all()]
        self._is_poison = self._is_poison and is_poison(wrong.actual)
        self._count += len(wrong.positions)

    def sentence(self) -> str | None:
        subject = "It" if self._count == 1 else "Each of them"
        if self._is_poison:
            return f"{subject} holds the poison{POISON_MARKS}"
        if not self._rules or self._count < _FEWEST:
            return None
        return f"{subject} {self._rules[0][0]}"

    def _guesses(self, wrong: WrongElements) -> Iterator[tuple[str, _Test]]:
        yield "is NaN", lambda w: w.actual.isnan()
        constant = wrong.actual[0]
        yield f"is {float(constant):.7g}", lambda w: w.actual == constant
        for number, tensor in enumerate(self._inputs):
            if (tensor.shape, tensor.dtype) == (self._expected.shape, wrong.actual.dtype):
                name = f"input {number}" if len(self._inputs) > 1 else "the input"
                yield f"is the element of {name}, unchanged", _is_taken_from(tensor)
        if self._expected.dim() > 1:
            words = "is what the expected output holds when its last two dimensions are transposed"
            yield words, _is_taken_from(self._expected.mT)
        actual, expected = wrong.actual.double(), wrong.expected.double()
        # Where the expected values are much alike, a factor cannot be told from an offset.
        if expected.max() - expected.min() > 4 * _UNEXPLAINED * expected.abs().max():
            factor = float(actual @ expected / (expected @ expected))
            offset = float((actual - expected).mean())
            yield (
                f"is {_with_enough_digits(factor)} times the expected value",
                lambda w: _explains(factor * w.expected.double(), w, factor),
            )
            yield (
                f"is the expected value {'plus' if offset > 0 else 'minus'} {abs(offset):.4g}",
                lambda w: _explains(w.expected.double() + offset, w),
            )


def _is_taken_from(source: torch.Tensor) -> _Test:
    return lambda wrong: _explains(source.take(wrong.positions).double(), wrong)


def _explains(guess: torch.Tensor, wrong: WrongElements, gain: float = 1) -> torch.Tensor:
    actual = wrong.actual.double()
    error = (actual - wrong.expected.double()).abs()
    slack = (_UNEXPLAINED * error).minimum(wrong.allowed * max(abs(gain), 1))
    return (actual - guess).abs() <= slack


def is_poison(values: torch.Tensor) -> bool:
    """Arithmetic makes a NaN with other bits. As an integer, though, this poison is a plain -1."""
    if not values.is_floating_point() or values.element_size() < 2:
        return False
    # In 16 bits the other two are numbers that a kernel may well compute.
    candidates = POISON_BYTES if values.element_size() > 2 else POISON_BYTES[:1]
    return any(bool((values.view(torch.uint8) == byte).all()) for byte in candidates)


def _with_enough_digits(factor: float) -> str:
    distance = abs(factor - 1)
    return f"{factor:.{max(4, 2 - math.floor(math.log10(distance))) if 0 < distance < 1 else 4}g}"
