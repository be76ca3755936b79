"""The axes along which a task can be cut into parts that do not affect each other."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import count, islice, product
from pathlib import Path
from typing import Any, Literal

import torch

from ...failures import Failure
from ...files.cache import digest, digest_files, remembered
from ...runtime.tensors.nested import map_leaves, tensors_in
from ...runtime.tensors.number_types import as_bytes_if_fp4, is_continuous
from ...tasks.sizing.sizes import full_size, small_size
from ...tasks.task import Task
from ..checks.comparison import bound_for, is_finite, is_within, root_mean_square
from ..checks.distributions import OWN
from ..checks.health import Health
from ..checks.reference import Draw, Reference

_THIS_CODE = digest(digest_files(Path(__file__).parent), torch.__version__)
_MOST_TRIES = 24
_TOLERANCE = 1e-4
InputAxes = list[tuple[int, int]]
"""Each is the number of a tensor among the inputs, and one of its axes."""


@dataclass(frozen=True)
class Cut:
    inputs: InputAxes
    joined_by: Literal["concatenation", "mean", "sum"]
    output_axes: list[int | None]
    """For each output, the axis along which its parts are concatenated. None for one whose parts
    are added up beside those, as a weight's gradient is.
    """


def cuts_of(task: Task, health: Health) -> list[Cut]:
    """They are found by trying them at the reduced size. No two share an axis."""

    def search() -> dict[str, Any]:
        return {"cuts": list(map(asdict, _search(task, health)))}

    found = remembered("cuts", digest(_THIS_CODE, task.digest, small_size(task).overrides), search)
    return [Cut(**cut | {"inputs": list(map(tuple, cut["inputs"]))}) for cut in found["cuts"]]


def part_of(inputs: list[Any], indices: dict[tuple[int, int], torch.Tensor]) -> list[Any]:
    """The inputs, with only these indices of each of these axes. It touches no other element."""
    numbers = count()

    def part(tensor: torch.Tensor) -> torch.Tensor:
        number = next(numbers)
        axes = sorted(axis for owner, axis in indices if owner == number)
        if not axes:
            return tensor
        front = list(range(len(axes)))
        mesh = torch.meshgrid([indices[number, axis] for axis in axes], indexing="ij")
        chosen = as_bytes_if_fp4(tensor).movedim(axes, front)[mesh]
        return chosen.movedim(front, axes).contiguous().view(tensor.dtype)

    return list(map_leaves(torch.Tensor, part, inputs))


def _search(task: Task, health: Health) -> Iterator[Cut]:
    reference = Reference(task, small_size(task), "cpu", 0)
    reference.model.train(health.training and reference.model.training)
    reference.traits = health.traits
    state = reference.state()
    # Plain noise has nearly the same statistics in any part, which would hide a batch norm.
    draw = Draw("structured" if "structured" in health.distributions else OWN, 0, 0)

    def run(indices: dict[tuple[int, int], torch.Tensor]) -> list[torch.Tensor]:
        reference.restore(state)
        part = part_of(map_leaves(torch.Tensor, torch.clone, inputs), indices)
        return list(map(as_bytes_if_fp4, reference.run(part, draw)))

    with suppress(Failure):
        inputs = reference.inputs(draw)
        if not all(map(is_finite, whole := run({}))):
            inputs = reference.inputs(draw := Draw(OWN, 0, 0))
            whole = run({})
        shapes, taken = [list(tensor.shape) for tensor in tensors_in(inputs)], set[object]()
        for axes in islice(_candidates(shapes, full_size(task).trace.input_shapes), _MOST_TRIES):
            if not taken.isdisjoint(axes):
                continue
            length = shapes[axes[0][0]][axes[0][1]]
            order = torch.randperm(length, generator=torch.Generator().manual_seed(0))
            # In any order and of unequal lengths, as a window or a constant would fit in halves.
            parts = order.tensor_split([max(length // 3, 1)])
            with suppress(Failure):
                results = [run(dict.fromkeys(axes, part)) for part in parts]
                if cut := _cut(axes, list(parts), results, whole):
                    taken.update(axes)
                    yield cut


def _candidates(shapes: list[list[int]], real_shapes: list[list[int]]) -> Iterator[InputAxes]:
    """Sets of axes that are equally long at both sizes, with at most one of each input."""
    alike: dict[tuple[int, int], dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, (shape, real_shape) in enumerate(zip(shapes, real_shapes, strict=True)):
        for axis, lengths in enumerate(zip(shape, real_shape, strict=True)):
            if min(lengths) > 1:
                alike[lengths][number].append(axis)
    for by_input in alike.values():
        choices = ([*((number, axis) for axis in axes), None] for number, axes in by_input.items())
        yield from filter(None, ([axis for axis in each if axis] for each in product(*choices)))


def _cut(
    axes: InputAxes,
    parts: list[torch.Tensor],
    results: list[list[torch.Tensor]],
    whole: list[torch.Tensor],
) -> Cut | None:
    if any(len(outputs) != len(whole) for outputs in results):
        return None
    pieces = [list(of_one_output) for of_one_output in zip(*results, strict=True)]
    if all(p.shape == w.shape for some, w in zip(pieces, whole, strict=True) for p in some):
        if not all(is_continuous(output.dtype) for output in whole):
            return None
        shares = [len(part) / sum(map(len, parts)) for part in parts]
        means = [sum(p * share for p, share in zip(some, shares, strict=True)) for some in pieces]
        if all(map(_is_close, means, whole)):
            return Cut(axes, "mean", [])
        return Cut(axes, "sum", []) if all(map(_is_close, map(sum, pieces), whole)) else None
    order, output_axes = torch.cat(parts), list[int | None]()
    for some, output in zip(pieces, whole, strict=True):
        changed = [a for a in range(output.dim()) if some[0].shape[a : a + 1] != (output.shape[a],)]
        if not changed:
            output_axes.append(None)
            continue
        if len(changed) != 1 or output.shape[changed[0]] != len(order):
            return None
        expected = [output.index_select(changed[0], part) for part in parts]
        if not all(map(_is_close, some, expected)):
            return None
        output_axes.append(changed[0])
    return Cut(axes, "concatenation", output_axes)


def _is_close(actual: Any, expected: torch.Tensor) -> bool:
    tolerance = _TOLERANCE if expected.dtype.itemsize > 2 else _TOLERANCE**0.5
    bound = bound_for(expected.dtype, tolerance, root_mean_square(expected))
    is_alike = (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    return is_alike and is_within(actual, expected, bound)
