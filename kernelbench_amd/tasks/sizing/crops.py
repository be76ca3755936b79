"""The tensors of which a task slices out only a part, so that a kernel need not read the rest."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, TypedDict
from weakref import WeakKeyDictionary

import torch

from ...runtime.tensors.nested import tensors_in


class Crop(TypedDict):
    kept_share: float
    inputs: list[int]
    """The numbers of the input tensors that the cropped one comes from."""
    upstream_elements: int
    """The most in the cropped tensor, or in any that it comes from."""


@dataclass(eq=False)
class _Memory:
    elements: int
    inputs: set[int] = field(default_factory=set)
    slices: dict[tuple[int, int], set[tuple[int, int]]] = field(
        default_factory=lambda: defaultdict(set)
    )
    """By an axis and its length, where each slice starts and ends."""


class CropFinder:
    def __init__(self, inputs: list[torch.Tensor]) -> None:
        self._memories = WeakKeyDictionary[torch.UntypedStorage, _Memory]()
        self._sliced: dict[_Memory, None] = {}
        for number, tensor in enumerate(inputs):
            self._memory_of(tensor).inputs.add(number)

    def follow(self, func: Any, args: Any, result: Any) -> None:
        operands = list(map(self._memory_of, tensors_in(args)))
        for memory in map(self._memory_of, tensors_in(result)):
            for operand in operands:
                memory.inputs |= operand.inputs
                memory.elements = max(memory.elements, operand.elements)
        if func is torch.ops.aten.slice.Tensor:
            self._note_slice(*args[:4])

    def crops(self) -> list[Crop]:
        """A tensor that is taken block by block is not cropped."""
        found = []
        for memory in self._sliced:
            share = math.prod(_covered(each) / n for (_, n), each in memory.slices.items())
            crop = Crop(
                kept_share=share, inputs=sorted(memory.inputs), upstream_elements=memory.elements
            )
            if share < 1 and crop not in found:
                found.append(crop)
        return found

    def _note_slice(
        self, tensor: torch.Tensor, axis: int = 0, start: int | None = None, end: int | None = None
    ) -> None:
        if length := tensor.shape[axis]:
            memory = self._memory_of(tensor)
            memory.slices[axis, length].add(slice(start, end).indices(length)[:2])
            self._sliced[memory] = None

    def _memory_of(self, tensor: torch.Tensor) -> _Memory:
        new = _Memory(tensor.numel())
        if tensor.layout != torch.strided:
            return new
        return self._memories.setdefault(tensor.untyped_storage(), new)


def _covered(slices: set[tuple[int, int]]) -> int:
    count = reached = 0
    for start, end in sorted(slices):
        count += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return count
