"""Convolutions of every kind, as an implicit GEMM: a product of windows and weights."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..indexing import ONE, Bound, Index, Term, Unfusable, fixed, named, quotient, term
from ..values import Reindexed, Split, Value, as_length, grouped, merged, relabelled
from .elementwise import by_channel
from .products import sum_of_products
from .rearranging import permute, squeeze, unsqueeze
from .sliding import each_of, slide, windows

# Below this many pairs of channels, it is faster to multiply by zeros than to gather per phase.
_LEAST_PAIRS_TO_SKIP_ZEROS = 512


def convolution(
    rank: int,
    x: Value,
    weight: Value,
    stride: object = 1,
    padding: object = 0,
    dilation: object = 1,
    groups: object = 1,
) -> Value:
    taps, dilations = tuple(map(fixed, weight.shape[2:])), each_of(rank, dilation)
    befores = afters = each_of(rank, 0 if isinstance(padding, str) else padding)
    if padding == "same":
        wholes = [d * (k - 1) for d, k in zip(dilations, taps, strict=True)]
        befores = tuple(quotient(whole, 2) for whole in wholes)
        afters = tuple(whole - before for whole, before in zip(wholes, befores, strict=True))
    geometry = zip(x.shape[2:], taps, each_of(rank, stride), dilations, befores, strict=True)
    slides = [slide(*one, after=after) for one, after in zip(geometry, afters, strict=True)]
    count, (outs, ins) = as_length(groups), weight.shape[:2]
    places, tapped = [("place", n) for n in range(rank)], [("tap", n) for n in range(rank)]
    order = ["batch", "group", "out", *places, "in", *tapped]
    patches = windows(grouped(x, 1, count, ins), slides)
    filters = grouped(weight, 0, count, quotient(outs, count))
    sums = sum_of_products(
        relabelled(patches, ["batch", "group", "in", *places, *tapped], order),
        relabelled(filters, ["group", "out", "in", *tapped], order),
        1 + rank,
    )
    return merged(sums, 1, outs)


@dataclass(frozen=True)
class _Phases:
    """Along one dimension of a transposed convolution, an output meets only some of the taps.

    Output `place * stride + phase * dilation + gap - padding` meets the taps `phase + n * count`,
    each with input `place - n * dilation / gaps`. Unless `gap` is 0, it meets none.
    """

    inputs: Term
    taps: Term
    stride: int
    padding: int
    dilation: int
    extra: int

    @property
    def gaps(self) -> int:
        return math.gcd(self.stride, self.dilation)

    @property
    def count(self) -> int:
        return self.stride // self.gaps

    @property
    def first_place(self) -> int:
        return -(((self.count - 1) * self.dilation + self.gaps - 1 - self.padding) // self.stride)

    def outputs(self) -> Term:
        reach = (self.taps - 1) * self.dilation + self.extra + 1 - 2 * self.padding
        return named((self.inputs - 1) * self.stride + reach)

    def split(self, outputs: Term) -> Split:
        places = quotient(
            outputs + self.padding - 1 + (1 - self.first_place) * self.stride, self.stride
        )
        lengths = (places if self.stride > 1 else outputs, term(self.count), term(self.gaps))
        strides = (term(self.stride), term(self.dilation), ONE)
        offset = term(self.first_place * self.stride - self.padding)
        return Split(lengths, strides, offset, is_exact=self.stride == 1)

    def source(self, place: Term, tap: Term) -> Term:
        return place + self.first_place - tap * (self.dilation // self.gaps)


def transposed_convolution(
    rank: int,
    x: Value,
    weight: Value,
    stride: object = 1,
    padding: object = 0,
    output_padding: object = 0,
    groups: object = 1,
    dilation: object = 1,
) -> Value:
    settings = (_constants(each_of(rank, s)) for s in (stride, padding, dilation, output_padding))
    dims = list(map(_Phases, x.shape[2:], map(fixed, weight.shape[2:]), *settings))
    outputs = [dim.outputs() for dim in dims]
    splits = [dim.split(length) for dim, length in zip(dims, outputs, strict=True)]
    count, outs = as_length(groups), weight.shape[1]
    ins = quotient(weight.shape[0], count)
    depth = (ins, *(quotient(dim.taps + dim.count - 1, dim.count) for dim in dims))

    # An index is: batch, group, out, then place, phase and gap for each dimension, in, the taps.
    def each(i: Index) -> list[tuple[_Phases, Term, Term, Term, Term]]:
        return [
            (d, i[3 + 3 * n], i[4 + 3 * n], i[5 + 3 * n], i[n - rank]) for n, d in enumerate(dims)
        ]

    def sources(i: Index) -> list[Term]:
        return [d.source(place, tap) for d, place, _, _, tap in each(i)]

    def taps(i: Index) -> list[Term]:
        return [phase + tap * d.count for d, _, phase, _, tap in each(i)]

    def inside(i: Index) -> list[Bound]:
        gaps = [(gap, ONE) for _, _, _, gap, _ in each(i) if gap]
        return [*zip(sources(i), x.shape[2:], strict=True), *gaps]

    uneven = [d.taps.constant is None or d.taps.constant % d.count != 0 for d in dims]

    def real_taps(i: Index) -> list[Bound]:
        return [(k, d.taps) for k, d, is_so in zip(taps(i), dims, uneven, strict=True) if is_so]

    def limits(i: Index) -> dict[int, tuple[Term, Term]]:
        if (ins * outs).at_size() < _LEAST_PAIRS_TO_SKIP_ZEROS:
            return {}
        return {
            len(i) - rank + n: (d.taps - phase + d.count - 1, term(d.count))
            for n, (d, _, phase, _, _) in enumerate(each(i))
            if uneven[n]
        }

    lengths = [length for split in splits for length in split.lengths]
    patches = Reindexed(
        (
            x.shape[0],
            count,
            ONE,
            *(ONE if n % 3 == 1 else v for n, v in enumerate(lengths)),
            *depth,
        ),
        (x,),
        lambda i: (i[0], i[1] * ins + i[-rank - 1], *sources(i)),
        inside,
        is_window=True,
    )
    # With the output's channels last, neighbouring threads read neighbouring weights.
    outs_last = permute(weight, [0, *range(2, 2 + rank), 1])
    assert isinstance(outs_last, Reindexed)
    filters = Reindexed(
        (ONE, count, outs, *(v if n % 3 == 1 else ONE for n, v in enumerate(lengths)), *depth),
        (replace(outs_last, is_packed=outs != ONE),),
        lambda i: (i[1] * ins + i[-rank - 1], *taps(i), i[2]),
        real_taps,
    )
    result = merged(sum_of_products(patches, filters, 1 + rank, limits), 1)
    for n, (length, split) in enumerate(zip(outputs, splits, strict=True)):
        if length == ONE and not split.is_exact:
            raise Unfusable
        result = merged(result, 2 + n, length, split)
    return result


def _constants(lengths: Sequence[Term]) -> list[int]:
    if any(length.symbols for length in lengths):
        raise Unfusable
    return [length.at_size() for length in lengths]


def _layer(
    convolve: Callable[..., Value],
    rank: int,
    input: Value,
    weight: Value,
    bias: Value | None = None,
    *settings: object,
    **named_settings: object,
) -> Value:
    is_batched = len(input.shape) == rank + 2
    x = input if is_batched else unsqueeze(input, 0)
    x = convolve(rank, x, weight, *settings, **named_settings)
    x = x + by_channel(bias, x) if bias else x
    return x if is_batched else squeeze(x, 0)


CONVOLUTIONS: dict[str, Callable[..., object]] = {
    f"{name}{rank}d": partial(_layer, convolve, rank)
    for name, convolve in (("conv", convolution), ("conv_transpose", transposed_convolution))
    for rank in (1, 2, 3)
}
