"""Comparing tensors element by element, in chunks, so that the memory it takes stays small."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import torch

from ...runtime.tensors.bits import has_same_bits
from ...runtime.tensors.number_types import WIDE_FLOATS, as_numbers, is_continuous, is_double
from ...settings import Settings

_CHUNK_ELEMENTS = 1 << 25
_GLANCE_ELEMENTS = 1 << 16
_KERNELBENCH_TOLERANCE = 1e-4
_KERNELBENCH_TOLERANCE_16BIT = 1e-2
# Even so, the default is less than one rounding to float32.
_EXTREME_FACTOR_64BIT = 100
_LEAST_SURE_NORM = 1e-10
_SHOWN_BY_7_DIGITS = 1e-5


@dataclass(frozen=True)
class Tolerances:
    usual: float
    of_16_bits: float
    of_64_bits: float
    extreme: float
    is_scaled: bool
    """If not, the rule is KernelBench's."""

    @classmethod
    def of(cls, settings: Settings, is_scaled: bool = True) -> "Tolerances":
        by_type = (settings.tolerance, settings.tolerance_16bit, settings.tolerance_64bit)
        return cls(*by_type, settings.tolerance_extreme, is_scaled)

    def for_output(self, dtype: torch.dtype, is_extreme: bool) -> float:
        if is_double(dtype):
            return self.of_64_bits * (_EXTREME_FACTOR_64BIT if is_extreme else 1)
        by_type = self.of_16_bits if dtype.itemsize <= 2 else 0
        return max(self.usual, by_type, self.extreme if is_extreme else 0)


@dataclass(frozen=True)
class Bound:
    """An element passes if `|actual - expected| <= relative * |expected| + absolute`."""

    relative: float
    absolute: float


@dataclass(frozen=True)
class SliceBound:
    """The element at a flat position may be off by `allowed[position // stride % len(allowed)]`."""

    allowed: torch.Tensor
    stride: int


@dataclass(frozen=True)
class WrongElements:
    """Those of one chunk."""

    positions: torch.Tensor
    actual: torch.Tensor
    expected: torch.Tensor
    allowed: torch.Tensor


@dataclass(frozen=True)
class Mismatch:
    wrong_count: int
    element_count: int
    index: tuple[int, ...]
    actual: float
    expected: float
    allowed: float

    def describe(self) -> str:
        place = f", at {list(self.index)}," if self.index else ""
        count = f"{self.wrong_count:,} of {self.element_count:,}"
        return f"{count} elements are wrong. The worst{place} {self.values}"

    @property
    def values(self) -> str:
        """With enough digits to show where a float64 or a large integer differs."""
        is_near = math.isclose(self.actual, self.expected, rel_tol=_SHOWN_BY_7_DIGITS)
        actual, expected = (f"{n:.{15 if is_near else 7}g}" for n in (self.actual, self.expected))
        return f"is {actual}; expected {expected} within {self.allowed:.2g}"


def bound_for(dtype: torch.dtype, tolerance: float, scale: float, allowance: float = 0) -> Bound:
    if not is_continuous(dtype):
        return Bound(0, 0)
    # A card may flush what is below the smallest normal number to zero.
    return Bound(tolerance, tolerance * scale + allowance + torch.finfo(dtype).tiny)


def passes_kernelbench(actual: torch.Tensor, expected: torch.Tensor) -> bool:
    tolerance = _kernelbench_tolerance(expected)
    return _is_plainly_within(actual, expected, tolerance) or all(
        torch.allclose(e, a, rtol=tolerance, atol=tolerance) for a, e in _chunks(actual, expected)
    )


def kernelbench_mismatch(actual: torch.Tensor, expected: torch.Tensor) -> Mismatch | None:
    if passes_kernelbench(actual, expected):
        return None
    tolerance = _kernelbench_tolerance(expected)
    # Its rule also fails a NaN that the reference has too, which no bound does.
    unplaced = Mismatch(1, expected.numel(), (), math.nan, math.nan, 0)
    return worst_mismatch(actual, expected, Bound(tolerance, tolerance)) or unplaced


def is_identical(actual: torch.Tensor, expected: torch.Tensor) -> bool:
    """Many kernels round as the reference does, and this reads the two only once."""
    is_plain = actual.is_contiguous() and expected.is_contiguous() and not expected.is_conj()
    if not is_plain or actual.dtype != expected.dtype:
        return False
    starts = (tensor.view(-1)[:_GLANCE_ELEMENTS] for tensor in (actual, expected))
    return has_same_bits(*starts) and has_same_bits(actual, expected)


def is_within(actual: torch.Tensor, expected: torch.Tensor, bound: Bound) -> bool:
    return _is_plainly_within(actual, expected, bound.absolute) or all(
        bool(are_close(a, e, bound).all()) for a, e in _chunks(actual, expected)
    )


def wrong_elements(
    actual: torch.Tensor, expected: torch.Tensor, bound: Bound | SliceBound, chunk_elements: int
) -> Iterator[WrongElements]:
    for number, (a, e) in enumerate(_chunks(actual, expected, elements=chunk_elements)):
        start = number * chunk_elements
        if isinstance(bound, SliceBound):
            slices = torch.arange(start, start + len(e), device=e.device) // bound.stride
            allowed = bound.allowed[slices % len(bound.allowed)]
            at = ((a - e).abs() > allowed).nonzero().flatten()
            allowed = allowed[at]
        else:
            at = (~are_close(a, e, bound)).nonzero().flatten()
            allowed = (bound.relative * e[at].double().abs() + bound.absolute).nan_to_num(0, 0)
        if len(at):
            yield WrongElements(start + at, a[at], e[at], allowed)


def worst_mismatch(
    actual: torch.Tensor, expected: torch.Tensor, bound: Bound | SliceBound
) -> Mismatch | None:
    wrong_count = 0
    worst = (-1.0, 0, 0.0, 0.0, 0.0)
    for wrong in wrong_elements(actual, expected, bound, _CHUNK_ELEMENTS):
        wrong_count += len(wrong.positions)
        errors = (wrong.actual.double() - wrong.expected.double()).abs()
        excess = (errors / wrong.allowed.clamp(min=1e-300)).nan_to_num(math.inf)
        at = int(excess.argmax())
        if float(excess[at]) > worst[0]:
            a, e, limit = (float(t[at]) for t in (wrong.actual, wrong.expected, wrong.allowed))
            worst = (float(excess[at]), int(wrong.positions[at]), a, e, limit)
    if not wrong_count:
        return None
    _, position, found, wanted, limit = worst
    index: list[int] = []
    for length in reversed(as_real(expected).shape):
        position, coordinate = divmod(position, length)
        index.insert(0, coordinate)
    return Mismatch(wrong_count, as_real(expected).numel(), tuple(index), found, wanted, limit)


def root_mean_square(tensor: torch.Tensor) -> float:
    """Non-finite elements count as zero."""
    if not is_continuous(tensor.dtype):
        return 0.0
    return _norm(tensor) / math.sqrt(max(tensor.numel(), 1))


def largest_difference(first: torch.Tensor, second: torch.Tensor, less: float = 0) -> float:
    """Over the elements that are finite in both. Each is `less` that share of the second."""
    largest = 0.0
    for a, b in _chunks(first, second):
        differences = (a.double() - b.double()).abs_()
        if less:
            differences.sub_(b.abs(), alpha=less)
        largest = max(largest, float(differences.nan_to_num_(0, 0, 0).max()))
    return largest


def is_finite(tensor: torch.Tensor) -> bool:
    if tensor.dtype in WIDE_FLOATS:
        return math.isfinite(_largest_magnitude(chunk for (chunk,) in _chunks(tensor)))
    return all(bool(chunk.isfinite().all()) for (chunk,) in _chunks(tensor))


def has_finite(tensor: torch.Tensor) -> bool:
    return any(bool(chunk.isfinite().any()) for (chunk,) in _chunks(tensor))


def _kernelbench_tolerance(expected: torch.Tensor) -> float:
    is_half = expected.is_floating_point() and expected.element_size() <= 2
    return _KERNELBENCH_TOLERANCE_16BIT if is_half else _KERNELBENCH_TOLERANCE


def _is_plainly_within(actual: torch.Tensor, expected: torch.Tensor, absolute: float) -> bool:
    """Settles most right answers with a quarter of the memory traffic of the whole rule."""
    # The margin is for the rounding of the difference.
    differences = (a - e for a, e in _chunks(actual, expected))
    return expected.dtype in WIDE_FLOATS and _largest_magnitude(differences) < 0.99 * absolute


def _largest_magnitude(chunks: Iterable[torch.Tensor]) -> float:
    """NaN if any element is. A card is waited for only once."""
    extremes = [extreme for chunk in chunks for extreme in chunk.aminmax()]
    return float(torch.stack(extremes).abs().max()) if extremes else 0.0


def _norm(tensor: torch.Tensor) -> float:
    # A card sums in a tree, so float32 will do there unless the squares leave its range.
    if tensor.is_cuda and tensor.dtype == torch.float32:
        norm = float(torch.linalg.vector_norm(tensor))
        if _LEAST_SURE_NORM < norm < math.inf:
            return norm
    finite = (chunk.nan_to_num(0, 0, 0) for (chunk,) in _chunks(tensor))
    return math.hypot(*(float(torch.linalg.vector_norm(c, dtype=torch.float64)) for c in finite))


def are_close(actual: torch.Tensor, expected: torch.Tensor, bound: Bound) -> torch.Tensor:
    """A NaN matches only a NaN, and an infinity only the same infinity."""
    if not expected.is_floating_point():
        return actual == expected
    common = torch.promote_types(expected.dtype, torch.float32)
    return torch.isclose(
        actual.to(common), expected.to(common), bound.relative, bound.absolute, True
    )


def as_real(tensor: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def _chunks(*tensors: torch.Tensor, elements: int = 0) -> Iterator[tuple[torch.Tensor, ...]]:
    flat = [as_real(tensor).reshape(-1) for tensor in tensors]
    elements = elements or _CHUNK_ELEMENTS
    for start in range(0, len(flat[0]), elements):
        yield tuple(as_numbers(tensor[start : start + elements]) for tensor in flat)
