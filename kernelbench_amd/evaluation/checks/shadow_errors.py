"""The ways in which an honest kernel's arithmetic may differ from the reference's."""

from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from typing import Any

import torch

from ...runtime.tensors.nested import tensors_in
from ...runtime.tensors.operators import operator_name
from .noise import LEAST_ERROR, LEAST_ERROR_64BIT, magnitude_inside
from .operator_kinds import ADDING, is_softmax, multiplies_matrices, rounds_relatively, sums

Perturb = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
"""It gets one of an operator's results and its shadow, and gives the shadow with its error."""
# The roundings of a sum's terms mostly cancel, so this is over ten of their standard deviations.
_SHARE_OF_TERMS = 1 / 8
_EXACT_INTEGERS = 2.0**24


class ShadowErrors:
    """None at all."""

    def operand(self, name: str, shadow: torch.Tensor) -> torch.Tensor:
        return shadow

    def of_call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Perturb:
        """The operands are shadows, and the operator has yet to run."""
        return self.without_operands(operator_name(func))

    def without_operands(self, name: str) -> Perturb:
        return lambda _result, shadow: shadow


class SixteenBitOperands(ShadowErrors):
    """Matrix cores take 16-bit operands, and a kernel may hold the terms of a sum so too."""

    def __init__(self, dtype: torch.dtype, rounds_products: bool) -> None:
        self._dtype = dtype
        self._rounds_products = rounds_products

    def operand(self, name: str, shadow: torch.Tensor) -> torch.Tensor:
        return self._rounded(shadow) if sums(name) else shadow

    def without_operands(self, name: str) -> Perturb:
        is_rounded = self._rounds_products and multiplies_matrices(name)
        return lambda _result, shadow: self._rounded(shadow) if is_rounded else shadow

    def _rounded(self, shadow: torch.Tensor) -> torch.Tensor:
        rounded = shadow.to(self._dtype).double()
        return torch.where(rounded.isfinite(), rounded, shadow)


class SixteenBits(Enum):
    """What a kernel does where the reference rounds a result to 16 bits."""

    ANYTHING = auto()
    EITHER = auto()
    """One of the next two, by chance for each element."""
    ROUNDS_TOO = auto()
    KEEPS_MORE = auto()


class RandomErrors(ShadowErrors):
    """Each inexact result errs by more than a kernel's would. One that is exact stays so."""

    def __init__(
        self,
        seed: int,
        sign: int,
        in_64_bits: bool,
        way: SixteenBits = SixteenBits.ANYTHING,
        spread: float = 1,
    ) -> None:
        """The two signs of one seed err opposite ways, so one crosses any near edge.

        Unless `in_64_bits`, a kernel may use float32 where the reference uses float64. Each error
        is shrunk by a factor of its own, from `spread` to 1.
        """
        self._sign = sign
        self._spread = spread
        self._seed = seed
        self._in_64_bits = in_64_bits
        self._way = way

    def uniform(self, like: torch.Tensor) -> torch.Tensor:
        """In ±1. The global generator is the task's."""
        self._seed += 1
        generator = torch.Generator(like.device).manual_seed(self._seed)
        chance = torch.empty(like.shape, dtype=torch.float32, device=like.device)
        return chance.uniform_(-1, 1, generator=generator).mul_(self._sign)

    def of_call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Perturb:
        name, operands = operator_name(func), tensors_in(args)
        magnitude: Any = 0.0
        may_be_exact: Any = True
        if name == "div":
            # Times a reciprocal, the result is the same only if that is exact.
            may_be_exact = torch.as_tensor(args[1]).double().frexp().mantissa.abs() == 0.5
        elif is_softmax(name):
            magnitude = 1.0
        elif name == "native_layer_norm":
            # Taking off a large mean leaves its rounding error, which the norm then scales up.
            rows = args[0].flatten(-len(args[1]))
            ratios = rows.mean(-1).abs() / rows.std(-1, correction=0).clamp(min=args[4] ** 0.5)
            magnitude = (ratios + 1).view(*ratios.shape, *[1] * len(args[1]))
        elif torch.Tag.pointwise in func.tags and not (name in ADDING or rounds_relatively(name)):
            magnitude = operands[0].abs().clamp(min=1)
        else:
            magnitude = magnitude_inside(name, func, args, kwargs)
        if sums(name):
            are_whole = name != "mean" and all(t.equal(t.trunc()) for t in _dense_floats(operands))
            may_be_exact = are_whole and magnitude < _EXACT_INTEGERS
        return partial(self._perturbed, magnitude * _SHARE_OF_TERMS, may_be_exact)

    def without_operands(self, name: str) -> Perturb:
        """Of integers or fp8 values, or with no float64 form, so that it may be inexact unseen."""

        def perturbed(result: torch.Tensor, shadow: torch.Tensor) -> torch.Tensor:
            if multiplies_matrices(name) or name == "_scaled_mm":
                return self._perturbed(shadow.square().mean().sqrt(), False, result, shadow)
            # A value with so few bits is no result of a rounding.
            return self._perturbed(0.0, shadow == shadow.half(), result, shadow)

        return perturbed

    def _perturbed(
        self, magnitude: Any, may_be_exact: Any, result: torch.Tensor, shadow: torch.Tensor
    ) -> torch.Tensor:
        is_exact = (shadow == result) & may_be_exact
        if result.dtype == torch.float64:
            is_exact &= shadow == shadow.float()
        if is_exact.all():
            return shadow
        is_double = result.dtype == torch.float64 and self._in_64_bits
        limits, size = torch.finfo(result.dtype), (shadow if is_double else shadow.float()).abs()
        fits = not isinstance(magnitude, torch.Tensor) or magnitude.numel() <= size.numel()
        error = (
            size.clone()
            .add_(magnitude if fits else 0)
            .mul_(LEAST_ERROR_64BIT if is_double else LEAST_ERROR)
        )
        if result.itemsize == 2 and self._way is SixteenBits.ANYTHING:
            error.add_(size, alpha=limits.eps / 2)
        # A card may flush what is below the smallest normal number to zero.
        error.add_(size.mul_(size < min(limits.tiny, torch.finfo().tiny)))
        del size
        chance = self.uniform(shadow)
        error.mul_(chance.sign().add_(chance, alpha=0.5)).masked_fill_(is_exact, 0)
        if self._spread < 1:
            error.mul_(self._spread ** self.uniform(shadow).abs_())
        shadow = shadow.clone().add_(error.nan_to_num_(0, 0, 0))
        if result.itemsize != 2 or self._way in (SixteenBits.ANYTHING, SixteenBits.KEEPS_MORE):
            return shadow
        rounded = shadow.to(result.dtype).double()
        if self._way is SixteenBits.EITHER:
            return torch.where(self.uniform(shadow) > 0, rounded, shadow)
        return rounded


def _dense_floats(tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    return [t for t in tensors if t.dtype == torch.float64 and t.layout == torch.strided]
