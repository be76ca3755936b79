"""How many bits each tensor's elements were given in, which a floor's peak rate depends on.

A reference unpacks narrow numbers, widens them and scales them before a product. A kernel need not.
"""

from typing import Any
from weakref import WeakKeyDictionary

import torch

from ...runtime.tensors.nested import tensors_in
from ...runtime.tensors.operators import computes, operator_name

# fp6 runs as fast as fp4, and int8 as fp8.
_PRECISIONS = ((6, "fp4"), (8, "fp8"), (16, "fp16"))
_PICKING = ("index", "index_select", "gather", "take", "embedding")
_MOVING = ("repeat", "repeat_interleave", "constant_pad_nd", "flip", "roll", "im2col")


class SourceWidths:
    def __init__(self) -> None:
        self._bits = WeakKeyDictionary[torch.UntypedStorage, int]()

    def precision_of(self, factors: list[torch.Tensor]) -> str | None:
        """That of the wider. None for one of 32 bits or more."""
        bits = max(map(self._of, factors))
        return next((name for most_bits, name in _PRECISIONS if bits <= most_bits), None)

    def follow(self, func: Any, args: Any, result: Any) -> None:
        operands, results = tensors_in(args), tensors_in(result)
        if operands and results and (bits := self._passed_on(func, args, operands)):
            self._bits[results[0].untyped_storage()] = bits

    def _passed_on(self, func: Any, args: Any, operands: list[torch.Tensor]) -> int | None:
        name, first = operator_name(func), operands[0]
        number = args[1] if len(args) > 1 and isinstance(args[1], int) and args[1] > 0 else 0
        if number and name in ("bitwise_and", "and"):
            return min(self._of(first), number.bit_count())
        if number and name in ("bitwise_right_shift", "rshift"):
            return max(self._of(first) - number, 1)
        if name in _PICKING and first.dim() == 1 and self._of(operands[-1]) <= 8:
            # A table of the values that the codes stand for.
            return min(self._of(operands[-1]), (first.numel() - 1).bit_length())
        if name in (*_PICKING, *_MOVING):
            return self._of(first)
        if name in ("cat", "stack"):
            return max(map(self._of, operands))
        if name == "copy":
            return self._of(operands[-1])
        if torch.Tag.pointwise in func.tags or not computes(func):
            # Scales are smaller than what they scale, unless they have been repeated.
            most = max(tensor.numel() for tensor in operands)
            return min(self._of(tensor) for tensor in operands if tensor.numel() == most)
        return None

    def _of(self, tensor: torch.Tensor) -> int:
        if tensor.dtype == torch.bool:
            return 64  # A mask says nothing of the numbers that it chooses among.
        bits = 4 if "float4" in str(tensor.dtype) else 8 * tensor.dtype.itemsize
        return min(self._bits.get(tensor.untyped_storage(), bits), bits)
