"""Pooling of every kind."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ..indexing import ONE, Bound, Term, Unfusable, named, quotient
from ..values import (
    Formula,
    Value,
    as_length,
    count_of,
    member,
    position,
    reduced,
    without,
)
from .elementwise import power
from .products import window_schedule
from .reductions import average, ranked
from .sliding import Slide, each_of, slide, windows


def _pooled(reducer: str, x: Value, slides: Sequence[Slide], fill: str = "0.f") -> Value:
    taps = windows(x, slides, fill)
    dims = range(len(x.shape), len(taps.shape))
    return without(reduced(reducer, taps, dims, window_schedule(taps, dims)), dims)


def _pool_slides(x: Value, rank: int, *settings: object, ceil: bool) -> list[Slide]:
    size, stride, dilation, padding = settings
    each = (each_of(rank, setting) for setting in (size, stride or size, dilation, padding))
    return [slide(*geometry, ceil=ceil) for geometry in zip(x.shape[-rank:], *each, strict=True)]


def _maxima(x: Value, slides: Sequence[Slide], with_indices: bool) -> object:
    values = member(_pooled("Max", x, slides, "-INFINITY"))
    if not with_indices:
        return values
    places = position(x.shape, range(len(x.shape) - len(slides), len(x.shape)))
    return values, member(_pooled("ArgMax", ranked(x, places), slides, "{}"), "place")


def _ones(x: Value) -> Value:
    return Formula(x.shape, (), "1.f")


def _with_padding_inside(s: Slide, length: Term) -> Slide:
    return replace(s, bounds=lambda _, source: [(source + s.padding, length + s.padding * 2)])


def max_pool(
    rank: int,
    input: Value,
    kernel_size: object,
    stride: object = None,
    padding: object = 0,
    dilation: object = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> object:
    slides = _pool_slides(input, rank, kernel_size, stride, dilation, padding, ceil=ceil_mode)
    return _maxima(input, slides, return_indices)


def avg_pool(
    rank: int,
    input: Value,
    kernel_size: object,
    stride: object = None,
    padding: object = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Value:
    slides = _pool_slides(input, rank, kernel_size, stride, 1, padding, ceil=ceil_mode)
    sums = member(_pooled("Sum", input, slides))
    if divisor_override or (count_include_pad and not ceil_mode):
        return sums / (divisor_override or count_of([s.taps for s in slides]))
    if count_include_pad:
        slides = list(map(_with_padding_inside, slides, input.shape[-rank:]))
    return sums / member(_pooled("Sum", _ones(input), slides))


def lp_pool(
    rank: int,
    input: Value,
    norm_type: float,
    kernel_size: object,
    stride: object = None,
    ceil_mode: bool = False,
) -> Value:
    means = avg_pool(rank, power(input, norm_type), kernel_size, stride, 0, ceil_mode)
    return power(means * count_of(each_of(rank, kernel_size)), 1 / norm_type)


def _adaptive_slide(length: Term, wanted: object) -> Slide:
    """Window i reads from floor(i * length / places) to ceil((i + 1) * length / places)."""
    places = length if wanted is None else as_length(wanted)
    if places == ONE or wanted is None:
        return Slide(places, length if places == ONE else ONE, ONE)
    if (places * length).at_size() >= 1 << 30:
        raise Unfusable
    stride = quotient(length, places)

    def bounds(place: Term, source: Term) -> list[Bound]:
        return [((source + 1) * places - place * length - 1, length + places - 1)]

    return Slide(places, named(length - (places - 1) * stride), stride, bounds=bounds)


def _adaptive_slides(x: Value, rank: int, output_size: object) -> list[Slide]:
    sizes = output_size if isinstance(output_size, Sequence) else [output_size] * rank
    return [_adaptive_slide(*pair) for pair in zip(x.shape[-rank:], sizes, strict=True)]


def adaptive_avg_pool(rank: int, input: Value, output_size: object) -> Value:
    slides = _adaptive_slides(input, rank, output_size)
    if all(s.places == ONE for s in slides):
        return average(input, range(len(input.shape) - rank, len(input.shape)))
    return member(_pooled("Sum", input, slides)) / member(_pooled("Sum", _ones(input), slides))


def adaptive_max_pool(
    rank: int, input: Value, output_size: object, return_indices: bool = False
) -> object:
    return _maxima(input, _adaptive_slides(input, rank, output_size), return_indices)


POOLS: dict[str, Callable[..., object]] = {
    f"{pool.__name__}{rank}d{ending}": partial(pool, rank)
    for pool in (max_pool, avg_pool, lp_pool, adaptive_avg_pool, adaptive_max_pool)
    for rank in (1, 2, 3)
    for ending in ("", "_with_indices")
}
