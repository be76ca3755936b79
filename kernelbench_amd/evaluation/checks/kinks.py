"""Finds the gradients that depend on which side of a kink a value falls.

A kink is a point where a derivative jumps, such as ReLU's at 0, or a maximum's at a tie. For a
value that is within rounding of one, an honest kernel may take either side.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ...runtime.tensors.nested import map_leaves, tensors_in
from .windows import Windows

_KINKED = re.compile(
    r"\w*relu6?|selu|elu|hard(tanh|swish|sigmoid|shrink)|softshrink|threshold|cl(amp|ip)\w*"
    r"|abs(olute)?|[af]?(max|min)(imum)?|aminmax|\w*max_pool\w*|cum(max|min)|topk|m?sort|kthvalue"
    r"|(nan)?median|[gl][te]|greater\w*|less\w*|(l1|hinge_embedding|\w*margin\w*)_loss"
)
_REDUCING = ("max", "amax", "min", "amin")
_SAMPLED_ELEMENTS = 1 << 16


@dataclass(frozen=True)
class Leeway:
    """How far an honest kernel's operand of one kinked function may be from the reference's."""

    absolute: float
    relative: float

    def of(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach().abs().nan_to_num_(0, 0, 0).mul_(self.relative).add_(self.absolute)


class _KinkMode(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", "").strip("_"), kwargs or {}
        if torch.is_grad_enabled() and _KINKED.fullmatch(name) and any(map(_is_tracked, args)):
            return self.at_kink(name, func, args, kwargs)
        return func(*args, **kwargs)

    def at_kink(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError


class KinkOperands(_KinkMode):
    """Keeps a sample of each operand of each kinked function."""

    def __init__(self) -> None:
        super().__init__()
        self.samples: list[torch.Tensor] = []

    def at_kink(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        for operand in filter(_is_tracked, args):
            step = operand.numel() // _SAMPLED_ELEMENTS | 1
            self.samples.append(operand.detach().reshape(-1)[::step].nan_to_num(0, 0, 0))
        return func(*args, **kwargs)


def leeways_of(
    samples: Sequence[torch.Tensor], in_float64: Sequence[torch.Tensor], factor: float
) -> list[Leeway]:
    """`factor` times the reference's own error in each operand. An input has none."""
    is_known = [len(sample) for sample in samples] == [len(sample) for sample in in_float64]
    leeways = []
    for index, sample in enumerate(samples):
        limits, sizes = torch.finfo(sample.dtype), sample.double().abs()
        absolute = limits.tiny
        errors = (sample - in_float64[index]).abs() if is_known else 2 * limits.eps * sizes
        if errors.any():
            # The last rounding is relative, and so says nothing about a value near zero.
            before_it = (errors - limits.eps * sizes).clamp(min=0).max()
            absolute += factor * float(before_it + limits.eps / 4 * sizes.square().mean().sqrt())
        leeways.append(Leeway(absolute, 2 * limits.eps))
    return leeways


class KinkShifts(_KinkMode):
    """Has each kinked function take its derivative at a point nearby, and give its usual value."""

    def __init__(self, leeways: Sequence[Leeway], seed: int, sign: int) -> None:
        """The two signs of one seed shift opposite ways, so one crosses any near kink."""
        super().__init__()
        self._leeways = iter(leeways)
        self._seed = seed
        self._sign = sign

    def at_kink(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        def ahead(*operands: Any) -> list[torch.Tensor]:
            """It draws what the real call is about to, as a fractional pool does its windows."""
            with torch.random.fork_rng([torch.cuda.current_device()] if is_on_card else []):
                return tensors_in(func(*operands, *args[len(operands) :], **kwargs))

        is_on_card = any(tensor.is_cuda for tensor in tensors_in(args))
        shifted, plain = list(args), list(args)
        for index, operand in enumerate(args):
            if _is_tracked(operand):
                leeway = next(self._leeways, Leeway(0, 0)).of(operand)
                shifted[index] = operand + leeway * self._chance(operand)
                plain[index] = operand.detach().clone()
        usual = iter(values := ahead(*plain))
        is_reduction = name in _REDUCING and len(tensors_in([args, kwargs])) == 1
        has_windows = (is_reduction or "max_pool" in name) and values[0].numel()
        windows = has_windows and Windows(lambda x: ahead(x)[0], args[0].detach(), values[0])
        result = func(*shifted, **kwargs)
        if windows:
            self._open_ties(windows, leeway, shifted[0], tensors_in(result)[0])

        def with_usual_value(tensor: torch.Tensor) -> torch.Tensor:
            value = next(usual)
            if not tensor.requires_grad:
                return tensor
            return value.detach() + (tensor - tensor.detach()).nan_to_num(0, 0, 0)

        corrected = map_leaves(torch.Tensor, with_usual_value, result)
        return args[0].copy_(corrected) if result is shifted[0] else corrected

    def _open_ties(self, windows: Windows, leeway: torch.Tensor, shifted: Any, picked: Any) -> None:
        """Any of many equal elements may get the gradient, and shifts would try only a few."""
        upstream: list[torch.Tensor] = []
        picked.register_hook(upstream.append)
        shifted.register_hook(
            lambda gradient: gradient + windows.moved(upstream.pop(), leeway, self._chance)
        )

    def _chance(self, like: torch.Tensor) -> torch.Tensor:
        """From 1 to 2, of either sign."""
        self._seed += 1
        # The global generator is the task's.
        generator = torch.Generator(like.device).manual_seed(self._seed)
        chance = torch.empty_like(like).uniform_(-1, 1, generator=generator)
        return chance.add_(chance.sign()).mul_(self._sign)


def _is_tracked(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.requires_grad and value.is_floating_point()
