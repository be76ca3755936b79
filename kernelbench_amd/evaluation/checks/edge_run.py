"""One run of the reference that takes each rounding and each choice as its noisy shadows would.

All else is the reference's own arithmetic. So where no value is at an edge, nothing changes.
"""

from typing import Any

import torch

from ...runtime.tensors.bits import has_same_bits
from ...runtime.tensors.nested import map_leaves, tensors_in
from ...runtime.tensors.number_types import WIDE_FLOATS
from ...runtime.tensors.operators import operator_name, written_by
from .choices import Choice, Guide
from .operator_kinds import multiplies_matrices
from .shadow_errors import RandomErrors
from .shadows import Shadows

# Past either of these, a run takes about a second on a card.
_MANY_OPERATORS, _MANY_ELEMENTS = 3000, 1 << 32


class EdgeRun(Shadows):  # type: ignore[no-untyped-call]
    def __init__(self, errors: RandomErrors, guide: Guide) -> None:
        super().__init__(errors)
        self.has_doubt = False
        """Whether another run could go another way."""
        self.is_chained = False
        """Whether it rounded the result of a product whose own operands it had rounded anew."""
        self._operator_count = self._element_count = 0
        self._random = errors
        self._guide = guide
        self._has_flipped = self._has_summed_flips = False

    @property
    def is_costly(self) -> bool:
        return self._operator_count > _MANY_OPERATORS or self._element_count > _MANY_ELEMENTS

    def run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = operator_name(func)
        if not func.is_view:
            self._operator_count += 1
            self._element_count += sum(tensor.numel() for tensor in tensors_in(args)[:1])
        is_product = multiplies_matrices(name) or name in ("_scaled_mm", "_int_mm")
        self._has_summed_flips |= self._has_flipped and is_product
        return super().run(func, args, kwargs)

    def _rounded(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if all(self._found(tensor) is None for tensor in tensors_in(args)):
            return func(*args, **kwargs)
        self.has_doubt = True
        self.is_chained |= self._has_summed_flips
        name, targets = operator_name(func), written_by(func, args, kwargs)

        def shifted(tensor: torch.Tensor) -> torch.Tensor:
            if tensor.dtype not in WIDE_FLOATS:
                return tensor.clone() if any(tensor is target for target in targets) else tensor
            # A kernel need not round to 16 bits first, unless the trick lies in the type.
            is_widened = tensor.itemsize == 2 and name not in ("view", "add")
            return self.shadow_of(tensor).to(
                torch.float32 if is_widened else tensor.dtype, copy=True
            )

        other_args, other_kwargs = map_leaves(torch.Tensor, shifted, (args, kwargs))
        other, result = func(*other_args, **other_kwargs), func(*args, **kwargs)
        if name == "view":
            self._has_flipped = True
            return other
        for tensor, taken in zip(tensors_in(result), tensors_in(other), strict=True):
            taken = taken.to(tensor.dtype)
            self._has_flipped |= not has_same_bits(taken.contiguous(), tensor.contiguous())
            tensor.copy_(taken)
        return result

    def _chosen(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result, choice = (
            func(*args, **kwargs),
            Choice.of(func, args, kwargs, self._guide.frees_order),
        )
        # An argmin may be a quantiser's, over the distances to its levels.
        is_exact = self._found(args[0]) is None or (self._guide.keeps_ties and choice.is_descending)
        if args[0].numel() and (choice.has_free_ties or not is_exact):
            self.has_doubt = True
            *values, indices = tensors_in(result)
            scores = (args[0], self.shadow_of(args[0]))
            picks = choice.picks(
                *scores, indices, self._random, self._guide, self._has_summed_flips
            )
            indices.copy_(picks.reshape(indices.shape))
            for tensor in values:
                tensor.copy_(args[0].gather(choice.axis, picks).reshape(tensor.shape))
        self._follow_choice(func, args, kwargs, result)
        return result
