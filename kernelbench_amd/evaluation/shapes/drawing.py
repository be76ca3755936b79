"""Draws shapes from a task's ranges. docs/workloads.md states the rules."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

from ...files.cache import digest, digest_files, remembered
from ...tasks.shapes import DeclaredAxis
from .shape_run import Origin, ShapeRun
from .shape_space import ShapeSpace, Sizes

_THIS_CODE = digest_files(Path(__file__).parent)
_MOST_TRIES = 40
_Kind = Callable[[int], int]


def _power_below(count: int) -> int:
    return 1 << max(count.bit_length() - 1, 0)


def _odd(count: int) -> int:
    return count - 1 | 1


def _any(count: int) -> int:
    return count


def _least(_count: int) -> int:
    return 0


def _top(count: int) -> int:
    """It is the same as `_any`, but its axis starts from the most that is small, and stays."""
    return count


# Each takes a limit, and gives a size up to it. Both are in units of the axis's `multiple_of`.
_KINDS: tuple[_Kind, ...] = (
    _odd,
    lambda count: _power_below(count - 1) + 1,
    lambda count: _power_below(count + 1) - 1,
    lambda count: 2 * _odd(count // 2),
    lambda count: min(count, 2 + count % 6),
    _any,
    _least,
    _top,
)


def drawn_runs(
    space: ShapeSpace, count: int, has_large: bool, chance: random.Random
) -> list[ShapeRun]:
    """The smallest shape, then `count` small ones from the least, then the large ones."""
    key = digest(_THIS_CODE, space.digest)
    limits: Sizes = remembered("axes", f"{key}-small", partial(_small_limits, space))
    kinds = {name: cycle(_shuffled_kinds(count, chance)) for name in space.axes}
    small = [
        _small_shape(space, limits, {name: next(each) for name, each in kinds.items()}, chance)
        for _ in range(count)
    ]
    shapes = [space.smallest, *filter(None, small)]
    if has_large:
        corners: list[Sizes] = remembered("axes", f"{key}-large", lambda: list(_corners(space)))
        shapes += [*_ragged(space, corners, chance), *corners]
    different = {tuple(sizes[name] for name in space.axes): sizes for sizes in shapes}
    return [run for sizes in different.values() if (run := space.run_at(sizes, Origin.DRAWN))]


def _shuffled_kinds(count: int, chance: random.Random) -> list[_Kind]:
    """With few shapes to draw, it keeps the kinds that show the most."""
    kinds = list(_KINDS[:count])
    chance.shuffle(kinds)
    return kinds


def _size_of_kind(axis: DeclaredAxis, kind: _Kind, limit: int) -> int:
    if kind is _least:
        # An empty shape shows little, and the smallest of all is one.
        return next(size for size in axis.sizes if size)
    if not isinstance(axis.sizes, range):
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
            limits[name], kinds[name] = new_limit(name), chance.choice(_KINDS[:-1])
            continue
        above = [
            n for n, a in space.axes.items() if sizes[n] > a.sizes[0] and kinds[n] is not _least
        ]
        if not (names := [name for name in above if kinds[name] is not _top] or above):
            break
        name = chance.choice(names)
        limits[name] = int(sizes[name] / min(max(excess, 1.5), 8))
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


def _ragged(space: ShapeSpace, corners: list[Sizes], chance: random.Random) -> Iterator[Sizes]:
    """A path that only large shapes take may have its own fault at a tile's edge."""
    for _ in range(_MOST_TRIES if corners else 0):
        corner = chance.choice(corners)
        sizes = {
            name: _size_of_kind(axis, _odd, int(corner[name] * chance.uniform(0.5, 1)))
            for name, axis in space.axes.items()
        }
        if space.is_affordable(sizes):
            yield sizes
            return
