"""Reductions, scans and softmaxes."""

from collections.abc import Callable, Sequence

from ..indexing import ONE, Unfusable
from ..values import (
    Operand,
    Schedule,
    Value,
    as_value,
    count_of,
    formula,
    member,
    position,
    reduced,
    without,
)
from .elementwise import FORMULAS, power, rounded
from .rearranging import Dims, dims_of

_Reduce = Callable[[Value, Sequence[int]], Value]
"""Its result keeps the dimensions, with length 1."""


def over(reducer: str, x: Value, dims: Sequence[int]) -> Value:
    if all(x.shape[d] == ONE for d in dims):
        return formula(f"alone<{reducer}>({{0}})", x, ctype=reducer)
    return reduced(reducer, x, dims, Schedule.TEAM)


def total(x: Value, dims: Sequence[int]) -> Value:
    return member(over("Sum", x, dims))


def average(x: Value, dims: Sequence[int]) -> Value:
    return total(x, dims) / count_of([x.shape[d] for d in dims])


def largest(x: Value, dims: Sequence[int]) -> Value:
    return member(over("Max", x, dims))


def ranked(x: Value, place: Value) -> Value:
    """Of equal elements, the one with the lowest place wins."""
    return formula("ArgMax{{{1}, {0}}}", x, place, ctype="ArgMax")


def _place_of_largest(x: Value, dims: Sequence[int]) -> Value:
    return member(over("ArgMax", ranked(x, position(x.shape, dims)), dims), "place")


def _logarithm(exponentials: Value) -> Value:
    return formula("{0}.peak + logf({0}.total)", exponentials)


def along(reduce: _Reduce) -> Callable[..., Value]:
    def operator(input: Value, dim: Dims = None, keepdim: bool = False) -> Value:
        result = reduce(input, dims := dims_of(input, dim))
        return result if keepdim else without(result, dims)

    return operator


amax, argmax = along(largest), along(_place_of_largest)


def _extreme(sign: Callable[[Value], Value], pairwise: str) -> Callable[..., object]:
    """`max` is three operators, and one of them also gives indices."""

    def operator(
        input: Value, dim: Value | int | None = None, keepdim: bool = False, other: object = None
    ) -> object:
        if isinstance(other := other or dim, Value):
            return FORMULAS[pairwise](input, other)
        values = sign(amax(sign(input), dim, keepdim))
        return values if dim is None else (values, argmax(sign(input), dim, keepdim))

    return operator


def softmax(input: Value, dim: int, _stacklevel: int = 3, *, empty: Operand | None = None) -> Value:
    """`empty` is the factor for a row that is -inf throughout, in the place of infinity."""
    found = over("Exponentials", input := rounded(input), dims_of(input, int(dim)))
    scale = formula("1.f / {0}.total", found)
    if empty is not None:
        scale = formula("{0}.total == 0.f ? {1} : {2}", found, empty, scale)
    return formula("expf({0} - {1}.peak)", input, found) * scale


def log_softmax(input: Value, dim: int, _stacklevel: int = 3) -> Value:
    found = over("Exponentials", input := rounded(input), dims_of(input, int(dim)))
    return input - member(found, "peak") - formula("logf({0}.total)", found)


def norm(input: Value, p: object = 2, dim: Dims = None, keepdim: bool = False) -> Value:
    size = formula("fabsf({0})", input)
    if p == float("inf"):
        return amax(size, dim, keepdim)
    if not isinstance(p := 2 if p == "fro" else p, int | float) or p <= 0:
        raise Unfusable
    return power(along(total)(power(size, p), dim, keepdim), 1 / p)


def _matrix_or_vector_norm(
    input: Value, ord: object = None, dim: Dims = None, keepdim: bool = False
) -> Value:
    if ord not in (None, "fro") and len(dims_of(input, dim)) > 1:
        raise Unfusable
    return norm(input, 2 if ord is None else ord, dim, keepdim)


def var(
    input: Value,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    correction: float | None = None,
) -> Value:
    def reduce(x: Value, dims: Sequence[int]) -> Value:
        count = count_of([x.shape[d] for d in dims]) - (
            unbiased if correction is None else correction
        )
        return member(over("Moments", x, dims), "squares") / formula("larger({0}, 0.f)", count)

    return along(reduce)(input, dim, keepdim)


def _scan(reducer: str, x: Value, dim: int) -> Value:
    (dim,) = dims_of(x, dim)
    if x.shape[dim] == ONE:
        return over(reducer, x, [dim])
    return reduced(reducer, x, [dim], Schedule.SCAN)


def _running_extreme(sign: Callable[[Value], Value]) -> Callable[..., object]:
    def operator(input: Value, dim: int) -> object:
        # Here PyTorch takes the last of equal elements.
        last_first = ranked(sign(input), -position(input.shape, dims_of(input, dim)))
        places = -member(_scan("ArgMax", last_first, dim), "place")
        return sign(member(_scan("Max", sign(input), dim))), places

    return operator


REDUCTIONS: dict[str, Callable[..., object]] = {
    **{f.__name__: f for f in (softmax, log_softmax, norm, var)},
    "sum": along(total),
    "mean": along(average),
    "prod": along(lambda x, dims: member(over("Product", x, dims))),
    "logsumexp": along(lambda x, dims: _logarithm(over("Exponentials", x, dims))),
    "amax": amax,
    "amin": along(lambda x, dims: -largest(-x, dims)),
    "argmax": argmax,
    "argmin": along(lambda x, dims: _place_of_largest(-x, dims)),
    "max": _extreme(as_value, "maximum"),
    "min": _extreme(Value.__neg__, "minimum"),
    "std": lambda *arguments, **named: power(var(*arguments, **named), 0.5),
    "softmin": lambda input, dim, _stacklevel=3: softmax(-input, dim),
    "linalg_vector_norm": lambda x, ord=2, dim=None, keepdim=False: norm(x, ord, dim, keepdim),
    "linalg_norm": _matrix_or_vector_norm,
    "cumsum": lambda input, dim: member(_scan("Sum", input, dim)),
    "cumprod": lambda input, dim: member(_scan("Product", input, dim)),
    "logcumsumexp": lambda input, dim: _logarithm(_scan("Exponentials", input, dim)),
    "cummax": _running_extreme(as_value),
    "cummin": _running_extreme(Value.__neg__),
}
