"""What a task does that changes how it is judged. It is seen in one run."""

import math
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakSet

import torch

from ...runtime.tensors.nested import tensors_in
from ...runtime.tensors.number_types import WIDE_FLOATS, is_fp8, type_name
from ...runtime.tensors.operators import (
    OperatorLog,
    by_name,
    only_describes,
    operator_name,
    written_by,
)
from ...runtime.tensors.value_trace import has_memory
from .distributions import attends
from .operator_kinds import choice_axis, is_attention, is_rounding, multiplies_matrices

# With so many of each value in a row, none is all true or all false by chance.
_LEAST_OF_EACH, _DEVIATIONS = 32, 6


@dataclass(frozen=True)
class Traits:
    types: dict[str, list[str]] = field(default_factory=dict)
    """Those of its `inputs`, `outputs` and `parameters`, as a row states them."""
    input_names: list[str] = field(default_factory=list)
    """For each tensor of the inputs, that of its argument of forward, which may be empty."""
    kept_draws: list[str] = field(default_factory=list)
    """The places in `get_inputs` whose draws become lengths, indices, masks or scales."""
    draws_at_import: bool = False
    varies_shapes: bool = False
    """Whether its inputs' shapes are drawn too, as with the total of some ragged lengths."""
    written_inputs: list[int] = field(default_factory=list)
    """Among the tensors of the inputs. They count as outputs, after those that are returned."""
    overwritten_inputs: list[int] = field(default_factory=list)
    """Those of which it writes every element."""
    rounds: bool = False
    """Whether it makes codes or truth values of real numbers."""
    views_16_bits: bool = False
    """Whether it reads the bits of 16-bit floats, so that their last rounding shows whole."""
    chooses: bool = False
    """Whether it uses the indices of a top-k, a sort or an argmax, or leaves an order free."""
    has_unordered_rows: bool = False
    """It says, by `UNORDERED_ROWS = True`, that what it picks may come in any order."""
    casts: bool = False
    """Whether it converts types, so that float64 inputs do not make a float64 run."""
    fp8_types: list[str] = field(default_factory=list)
    attends: bool = False
    fuses_attention: bool = False
    has_uneven_masks: bool = False
    """Whether a mask among its inputs sets some rows apart, as one for padding does."""

    @property
    def has_edges(self) -> bool:
        return self.rounds or self.chooses

    @property
    def sixteen_bit_type(self) -> torch.dtype | None:
        """That of an input or an output, if one has 16 bits."""
        names = {*self.types.get("inputs", ()), *self.types.get("outputs", ())}
        return getattr(torch, min(names & {"bfloat16", "float16"}, default=""), None)

    @property
    def has_64_bit_inputs(self) -> bool:
        return "float64" in self.types.get("inputs", ())


class TraitLog(OperatorLog):  # type: ignore[no-untyped-call]
    def __init__(self, inputs: list[Any]) -> None:
        super().__init__()
        self._inputs = tensors_in(inputs)
        self._written: dict[int, bool] = {}
        """By input, whether all of it was."""
        self._dtypes = {tensor.dtype for tensor in self._inputs}
        self._picks: WeakSet[torch.UntypedStorage] = WeakSet()
        self._rounds = self._views_16_bits = self._chooses = self._casts = False
        self._products: set[int] = set()
        """The elements of each."""
        self._weighs_by_exp = False

    def run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name, operands = operator_name(func), tensors_in([args, kwargs])
        result = super().run(func, args, kwargs)
        made = tensors_in(result)
        self._dtypes.update(tensor.dtype for tensor in (*operands, *made[:1]))
        if is_rounding(func, args, kwargs):
            self._rounds = True
            self._views_16_bits |= name == "view" and operands[0].itemsize == 2
        self._rounds |= name == "_scaled_mm" and is_fp8(made[0].dtype)
        self._casts |= name == "_to_copy" and not operands[0].is_floating_point()
        if only_describes(func):
            return result
        self._note_use(operands)
        if choice_axis(func, args, kwargs) is not None:
            self._picks.add(made[-1].untyped_storage())
            self._chooses |= not by_name(func, args, kwargs).get("sorted", True)
        if multiplies_matrices(name):
            self._products.add(made[0].numel())
        self._weighs_by_exp |= name in ("exp", "exp2") and made[0].numel() in self._products
        for target in filter(has_memory, written_by(func, args, kwargs)):
            for number, given in enumerate(self._inputs):
                if given.untyped_storage() is target.untyped_storage():
                    is_dense = torch.Tag.pointwise in func.tags or name == "copy" or "out" in kwargs
                    is_whole = is_dense and target.nbytes == given.nbytes
                    self._written[number] = self._written.get(number, False) or is_whole
        return result

    def traits(self, known: Traits, returned: list[torch.Tensor], weights: list[Any]) -> Traits:
        self._note_use(returned)
        written = sorted(self._written)
        outputs = [*returned, *(self._inputs[number] for number in written)]
        types = {
            "inputs": [type_name(tensor.dtype) for tensor in self._inputs],
            "outputs": [type_name(tensor.dtype) for tensor in outputs],
            "parameters": sorted({type_name(tensor.dtype) for tensor in weights}),
        }
        names = [name for name, _ in self.uses]
        floats = {dtype for dtype in self._dtypes if dtype.is_floating_point}
        return replace(
            known,
            types=types,
            written_inputs=written,
            overwritten_inputs=[number for number in written if self._written[number]],
            rounds=self._rounds,
            views_16_bits=self._views_16_bits,
            chooses=self._chooses or known.has_unordered_rows,
            casts=self._casts or len(floats) > 1 or not floats <= set(WIDE_FLOATS),
            fp8_types=sorted(map(type_name, filter(is_fp8, self._dtypes))),
            # A backward pass has exp(scores - lse). A recurrent cell has other gates beside an exp.
            attends=attends(names) or (self._weighs_by_exp and "tanh" not in names),
            fuses_attention=any(map(is_attention, names)),
            has_uneven_masks=any(_is_uneven(t) for t in self._inputs if t.dtype == torch.bool),
        )

    def _note_use(self, tensors: list[torch.Tensor]) -> None:
        storages = (tensor.untyped_storage() for tensor in filter(has_memory, tensors))
        self._chooses |= any(storage in self._picks for storage in storages)


def _is_uneven(mask: torch.Tensor) -> bool:
    """Not so if its rows differ only as tosses of one coin would."""
    if mask.dim() < 2 or not mask.numel():
        return True
    length, counts = mask.shape[-1], mask.count_nonzero(-1).double()
    mean = float(counts.mean())
    allowed = _DEVIATIONS * math.sqrt(mean * (1 - mean / length))
    return min(mean, length - mean) < _LEAST_OF_EACH or bool((counts - mean).abs().max() > allowed)
