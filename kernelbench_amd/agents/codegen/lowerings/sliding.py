"""Sliding windows, as a view. A pool reduces each, and a convolution multiplies it by weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..indexing import ONE, ZERO, Bound, Index, Shape, Term, least, quotient
from ..values import Reindexed, Value, as_length


@dataclass(frozen=True)
class Slide:
    """How a window moves along one dimension."""

    places: Term
    taps: Term
    stride: Term
    dilation: Term = ONE
    padding: Term = ZERO
    bounds: Callable[[Term, Term], Sequence[Bound]] = lambda place, source: ()
    """Given a window's number and the position that one of its taps reads."""


def each_of(rank: int, setting: object) -> Shape:
    given = list(setting) if isinstance(setting, Sequence) else [setting]
    return tuple(map(as_length, given * rank if len(given) == 1 else given))


def slide(length: Term, *geometry: Term, after: Term | None = None, ceil: bool = False) -> Slide:
    taps, stride, dilation, padding = geometry
    after = padding if after is None else after
    room = length + padding + after - dilation * (taps - 1) - 1
    places = quotient(room + stride + (stride - 1) * ceil, stride)
    if ceil:
        places = least(places, quotient(length + padding + stride - 1, stride))
    can_leave = bool(padding or after or ceil)
    return Slide(places, taps, stride, dilation, padding, lambda _, at: [(at, length)] * can_leave)


def windows(x: Value, slides: Sequence[Slide], fill: str = "0.f") -> Value:
    """In the place of the last dimensions: the windows along each, and then their taps."""
    rank = len(slides)

    def sources(index: Index) -> list[Term]:
        pairs = zip(slides, index[-2 * rank : -rank], index[-rank:], strict=True)
        return [place * s.stride + tap * s.dilation - s.padding for s, place, tap in pairs]

    def bounds(index: Index) -> list[Bound]:
        pairs = zip(slides, index[-2 * rank : -rank], sources(index), strict=True)
        return [bound for s, place, source in pairs for bound in s.bounds(place, source)]

    shape = (*x.shape[:-rank], *(s.places for s in slides), *(s.taps for s in slides))
    return Reindexed(
        shape,
        (x,),
        lambda i: (*i[: -2 * rank], *sources(i)),
        bounds,
        fill,
        is_window=True,
        ctype=x.ctype,
    )
