"""The search for the smallest shape that still fails. It knows only axes and yes or no."""

from collections.abc import Callable, Generator, Mapping

from ...tasks.shapes import DeclaredAxis

_Sizes = dict[str, int]
_Search = Generator[_Sizes, bool, _Sizes]
"""It yields a shape, is told whether that fails, and returns the smallest that has."""


def next_or_smallest(
    axes: Mapping[str, DeclaredAxis],
    failing: _Sizes,
    guesses: list[_Sizes],
    fails: Callable[[_Sizes], bool | None],
) -> tuple[_Sizes, bool]:
    """The first shape on the way for which `fails` gives None, or else the smallest.

    The second value says which. As each shape takes a whole attempt, the search starts anew for
    each, and finds its way by the answers so far.
    """
    search = _minimise(axes, failing, guesses)
    try:
        sizes = next(search)
        while (answer := fails(sizes)) is not None:
            sizes = search.send(answer)
    except StopIteration as end:
        return end.value, True
    return sizes, False


def _minimise(axes: Mapping[str, DeclaredAxis], sizes: _Sizes, guesses: list[_Sizes]) -> _Search:
    for guess in guesses:
        is_lower = guess != sizes and all(guess[name] <= sizes[name] for name in axes)
        if is_lower and (yield guess):
            sizes = guess
    # The axes that have no part in the fault go first, which makes each later shape cheaper.
    for name, axis in axes.items():
        if sizes[name] > axis.sizes[0] and (yield sizes | {name: axis.sizes[0]}):
            sizes = sizes | {name: axis.sizes[0]}
    for name in sorted(axes, key=lambda name: -sizes[name]):
        sizes = yield from _along(axes[name], name, sizes)
    return sizes


def _along(axis: DeclaredAxis, name: str, sizes: _Sizes) -> _Search:
    """Faults start just past a tile and skip its multiples, on which plain bisection lands."""
    unit = axis.sizes.step if isinstance(axis.sizes, range) else 1
    past_tiles = {axis.at_most(unit * ((1 << power) + 1)) for power in range(62)}
    steps = sorted(s for s in {*axis.sizes[:2], *past_tiles} if s < sizes[name])
    passes, fails = -1, len(steps)
    while fails - passes > 1:
        middle = (passes + fails) // 2
        if (yield sizes | {name: steps[middle]}):
            fails, sizes = middle, sizes | {name: steps[middle]}
        else:
            passes = middle
    if passes < 0:
        return sizes
    low, high = axis.sizes.index(steps[passes]), axis.sizes.index(sizes[name])
    # If it starts at one of those steps, or at the tile itself, a size just below settles it.
    just_below = [high - 1, high - 2] if fails < len(steps) else []
    while high - low > 1:
        middle = just_below.pop(0) if just_below else (low + high) // 2
        if (yield sizes | {name: axis.sizes[middle]}):
            high, sizes = middle, sizes | {name: axis.sizes[middle]}
        else:
            low = middle
    return sizes
