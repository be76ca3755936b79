"""Finds the reference's parameters among a submission's, whatever their names and layouts."""

import math
from collections.abc import Iterator
from itertools import permutations, product

import torch
from torch import nn

from ..gradient_protocol import ParameterPlace, ParameterSample, Places, sampled_values

_MOST_PERMUTED_AXES = 5
# A constructor may work out a first value in another way than the reference's does.
_ROUNDING = 1e-5


def find_places(wanted: list[ParameterSample], held: dict[str, nn.Parameter]) -> Places:
    """Equal values count for most, and then an equal name. Order decides among what is left."""
    places: Places = [None] * len(wanted)
    for by_values, by_name in ((True, True), (True, False), (False, True), (False, False)):
        if (by_values, by_name) == (False, True):
            for name in list(held):
                if parts := _parts_of(name, held[name], wanted, places):
                    places = [parts.get(index, place) for index, place in enumerate(places)]
                    del held[name]
        for index, sample in enumerate(wanted):
            names = [name for name in held if name == sample.name or not by_name]
            found = (
                ParameterPlace(name, axes)
                for name in names
                for axes in _layouts(held[name], sample, may_reshape=by_values or by_name)
                if not by_values or _has_values(held[name].permute(axes), sample)
            )
            if places[index] is None and (place := next(found, None)):
                places[index] = place
                del held[place.name]
    return places


def _parts_of(
    name: str, joined: torch.Tensor, wanted: list[ParameterSample], places: Places
) -> dict[int, ParameterPlace]:
    """Of one that is several of the reference's end to end, as for queries, keys and values."""
    for axis, axes in product(range(joined.dim()), _orders(joined)) if joined.numel() else ():
        view, parts, start = joined.permute(axes), dict[int, ParameterPlace](), 0
        left = {i: math.prod(each.shape) for i, each in enumerate(wanted) if not places[i]}
        while start < view.numel():
            fitting = (
                index
                for index, count in left.items()
                if (part := part_of_joined(view, axis, start, count)).numel() == count
                and _has_values(part, wanted[index])
            )
            if (index := next(fitting, None)) is None:
                break
            parts[index] = ParameterPlace(name, axes, len(parts), axis)
            start += left.pop(index)
        if start == view.numel() and len(parts) > 1:
            return parts
    return {}


def part_of_joined(view: torch.Tensor, axis: int, start: int, count: int) -> torch.Tensor:
    """`start` and `count` are in elements."""
    step = view.numel() // view.shape[axis]
    return view[(*[slice(None)] * axis, slice(start // step, (start + count) // step))]


def holders_of(
    wanted: list[ParameterSample], places: Places, held: dict[str, nn.Parameter]
) -> dict[int, str]:
    """By the index of each that was not found by its values, a parameter that has them anyway,
    as one that is padded or interleaved does.
    """
    lost, spare = set(range(len(wanted))), dict(held)
    for index, place in enumerate(places):
        if place and (
            place.part is not None
            or _has_values(held[place.name].permute(place.axes), wanted[index])
        ):
            lost.remove(index)
            spare.pop(place.name, None)
    return {
        index: name
        for index in lost
        for name, parameter in spare.items()
        if wanted[index].values
        and parameter.is_floating_point()
        and torch.isin(parameter.new_tensor(wanted[index].values), parameter.detach()).all()
    }


def _orders(parameter: torch.Tensor) -> list[tuple[int, ...]]:
    axes = range(parameter.dim())
    return list(permutations(axes)) if len(axes) <= _MOST_PERMUTED_AXES else [tuple(axes)]


def _layouts(
    parameter: torch.Tensor, sample: ParameterSample, may_reshape: bool
) -> Iterator[tuple[int, ...]]:
    """Orders of its axes, first those that give the reference's shape."""
    if parameter.numel() != math.prod(sample.shape):
        return
    orders = _orders(parameter)
    lengths = [length for length in sample.shape if length != 1]
    for order in orders:
        if [parameter.shape[axis] for axis in order if parameter.shape[axis] != 1] == lengths:
            yield order
    if may_reshape and sample.values:
        yield from orders


def _has_values(view: torch.Tensor, sample: ParameterSample) -> bool:
    pairs = zip(sampled_values(view), sample.values, strict=True) if sample.values else ()
    return all(math.isclose(own, theirs, rel_tol=_ROUNDING) for own, theirs in pairs)
