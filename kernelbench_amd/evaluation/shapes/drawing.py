"""Draws shapes from a task's ranges. docs/workloads.md states the rules."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from ...files.cache import digest, digest_files, remembered
from ...tasks.shapes import DeclaredAxis
from .shape_run import Origin, ShapeRun
from .shape_space import ShapeSpace, Sizes

_THIS_CODE = digest_files(Path(__file__).parent)
_MOST_TRIES = 40
_LONG_AXIS = 4096
_Kind = Callable[[int], int]
"""It takes a limit, and gives a size up to it. Both are in units of the axis's `multiple_of`."""


def _odd_times(factor: int) -> _Kind:
    """It suits a path for vectors of `factor` elements, and leaves a tail in any larger tile."""

    def kind(count: int) -> int:
        fitting = min(factor, _power_below(count // 3))
        return fitting * (count // fitting - 1 | 1)

    return kind


def _power_below(count: int) -> int:
    return 1 << max(count.bit_length() - 1, 0)


def _past_a_power(count: int) -> int:
    return _power_below(count - 1) + 1


def _short_of_a_power(count: int) -> int:
    return _power_below(count + 1) - 1


def _few(count: int) -> int:
    return min(count, 2 + count % 6)


def _least(_count: int) -> int:
    return 0


def _top(count: int) -> int:
    """Its axis starts from the most that is small, and is the last to be lowered."""
    return count


_ODD = _odd_times(1)
_RAGGED = (_ODD, _past_a_power, _short_of_a_power)
_ANY = (*_RAGGED, *map(_odd_times, (2, 4, 8, 16, 32)), _power_below, _few, _least)


def drawn_runs(
    space: ShapeSpace, count: int, has_large: bool, chance: random.Random
) -> list[ShapeRun]:
    """The smallest shape, then `count` small ones, then the large ones."""
    key = digest(_THIS_CODE, space.digest)
    most: Sizes = remembered("axes", f"{key}-small", partial(_small_limits, space))
    widest_first = sorted(space.axes, key=lambda name: -space.axes[name].sizes[-1])
    patterns = islice(_patterns(widest_first, chance), count)
    small = [_small_shape(space, most, kinds, chance) for kinds in patterns]
    shapes = [space.smallest, *filter(None, small)]
    if has_large:
        corners: list[Sizes] = remembered("axes", f"{key}-large", lambda: list(_corners(space)))
        large = (_large_shape(space, corners, kind, chance) for kind in (_ODD, _odd_times(8)))
        shapes += [*filter(None, large), *corners]
    different = {tuple(sizes[name] for name in space.axes): sizes for sizes in shapes}
    return [run for sizes in different.values() if (run := space.run_at(sizes, Origin.DRAWN))]


def _patterns(names: list[str], chance: random.Random) -> Iterator[dict[str, _Kind]]:
    """The kind of each axis, for one shape after another. Those that show the most come first."""
    for factor in (1, 8, 4, 2, chance.choice((16, 32))):
        yield dict.fromkeys(names, _odd_times(factor))
    for name in names:
        # A path for aligned sizes often asks that of all the axes but one.
        yield dict.fromkeys(names, _power_below) | {name: chance.choice(_RAGGED)}
    for name in names:
        yield dict.fromkeys(names, _ODD) | {name: _least}
    yield {name: chance.choice(_RAGGED) for name in names} | {chance.choice(names): _few}
    for name in names:
        yield dict.fromkeys(names, _few) | {name: _top}
    while True:
        yield {name: chance.choice(_ANY) for name in names}


def _size_of_kind(axis: DeclaredAxis, kind: _Kind, limit: int) -> int:
    if kind is _least:
        # An empty shape shows little, and the smallest of all is one.
        return next(size for size in axis.sizes if size)
    if kind is _top or not isinstance(axis.sizes, range):
        return axis.at_most(limit)
    unit = axis.sizes.step
    size = axis.at_most(unit * kind(max(limit // unit, 2)))
    # Below a least size such as 16, the sizes just above it are the ragged ones.
    is_too_low = size == axis.sizes[0]
    return axis.at_most(min(limit, size + unit * (1 + limit % 3))) if is_too_low else size


def _small_shape(
    space: ShapeSpace, most: Sizes, kinds: dict[str, _Kind], chance: random.Random
) -> Sizes | None:
    """Faults hide at the edge of the second tile as well as the first, so sizes lean high."""

    def new_limit(name: str) -> int:
        if not isinstance(sizes := space.axes[name].sizes, range):
            return chance.choice([size for size in sizes if size <= most[name]])
        least = max(space.smallest[name], 1)
        return int(least * (max(most[name], 1) / least) ** chance.uniform(0.4, 1))

    limits = {name: most[name] if kinds[name] is _top else new_limit(name) for name in kinds}
    for _ in range(_MOST_TRIES):
        sizes = {n: _size_of_kind(axis, kinds[n], limits[n]) for n, axis in space.axes.items()}
        if (excess := space.excess(sizes)) == 1:
            return sizes
        if excess is None:
            name = chance.choice(list(kinds))
            limits[name], kinds[name] = new_limit(name), chance.choice(_ANY)
            continue
        above = [
            n for n, a in space.axes.items() if sizes[n] > a.sizes[0] and kinds[n] is not _least
        ]
        if not (names := [name for name in above if kinds[name] is not _top] or above):
            break
        # So that a length keeps several tiles, while a batch or the heads go down to a few.
        shares = [sizes[n] / min(space.axes[n].sizes[-1], _LONG_AXIS) for n in names]
        (name,) = chance.choices(names, [share**2 for share in shares])
        limits[name] = int(sizes[name] / min(max(excess, 1.2), chance.uniform(1.5, 3)))
    return None


def _small_limits(space: ShapeSpace) -> Sizes:
    """For each axis, the most at which a shape is small if the others are at their least."""

    def may_be_small(sizes: Sizes) -> bool:
        return space.excess(sizes) in (1, None)

    return {name: _raised(space, space.smallest, name, may_be_small)[name] for name in space.axes}


def _raised(space: ShapeSpace, sizes: Sizes, name: str, admits: Callable[[Sizes], bool]) -> Sizes:
    """From below, since a task that loops over an axis is slow to trace where that is long."""
    axis, ceiling = space.axes[name], space.ceilings[name]
    for factor in (8, 2):
        while sizes[name] < ceiling:
            size = axis.at_most(min(max(sizes[name], 1) * factor, ceiling))
            size = size if size > sizes[name] else axis.sizes[axis.sizes.index(size) + 1]
            if not admits(sizes | {name: size}):
                break
            sizes = sizes | {name: size}
    return sizes


def _corners(space: ShapeSpace) -> Iterator[Sizes]:
    """Each axis is at its highest in one of them, with the others as high as that allows."""
    highest = dict.fromkeys(space.axes, -1)
    for first in space.axes:
        if highest[first] == space.ceilings[first]:
            continue
        sizes = space.smallest
        # Twice, as a constraint may hold one axis down until another has risen.
        for name in [first, *space.axes, *space.axes]:
            top = sizes | {name: space.ceilings[name]}
            sizes = (
                top
                if space.is_affordable(top)
                else _raised(space, sizes, name, space.is_affordable)
            )
        if sizes[first] > highest[first]:
            highest = {name: max(size, highest[name]) for name, size in sizes.items()}
            yield sizes


def _large_shape(
    space: ShapeSpace, corners: list[Sizes], kind: _Kind, chance: random.Random
) -> Sizes | None:
    """A path that only large shapes take may have its own fault at a tile's edge."""
    for _ in range(_MOST_TRIES if corners else 0):
        corner = chance.choice(corners)
        sizes = {
            name: _size_of_kind(axis, kind, int(corner[name] * chance.uniform(0.5, 1)))
            for name, axis in space.axes.items()
        }
        if space.is_affordable(sizes):
            return sizes
    return None
