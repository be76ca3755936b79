"""Gives random values to parameters that start as constants, alike in two different models.

The values depend only on the constant and the number of elements. So names, shapes and the order
of creation need not match, and the generator that draws the other weights is left alone.
"""

import contextlib
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import nn

from .nested import tensors_in
from .number_types import WIDE_FLOATS
from .operators import FILLING, Observer, operator_name

# When the values go in. A model that packs its weights in its constructor needs them early: as a
# parameter is initialised, or as any tensor is filled. Early, they can also hit a scratch tensor.
Moment = Literal["built", "initialised", "filled"]
MOMENTS: tuple[Moment, ...] = ("built", "initialised", "filled")
# A constant, and a number of elements.
Key = tuple[float, int]
NEUTRAL = (0.0, 1.0)
_STATISTICS = ("running_mean", "running_var")


@dataclass(frozen=True)
class Variation:
    seed: int
    keys: frozenset[Key]
    moment: Moment = "built"

    def apply(self, tensor: torch.Tensor) -> None:
        # At real size, the values of a large tensor are not there to be looked at.
        is_wanted = any(count == tensor.numel() for _, count in self.keys)
        if not is_wanted or (key := _key(tensor)) is None or key not in self.keys:
            return
        generator = torch.Generator().manual_seed(
            random.Random(f"{self.seed}{key}").getrandbits(63)
        )
        noise = torch.rand(key[1], generator=generator, dtype=torch.float32, device="cpu") - 0.5
        with torch.no_grad():
            tensor.copy_((key[0] * (1 + noise) if key[0] else noise).reshape(tensor.shape))

    def apply_to(self, model: nn.Module) -> None:
        for tensor in (*model.parameters(), *_statistics(model)):
            self.apply(tensor)

    @contextlib.contextmanager
    def while_building(self) -> Iterator[None]:
        if self.moment == "built":
            yield
            return
        fills, hooks = _Fills(self), nn.modules.module
        with (
            hooks.register_module_parameter_registration_hook(fills.on_register),
            hooks.register_module_buffer_registration_hook(fills.on_register),
            fills,
        ):
            yield


def constant_keys(model: nn.Module) -> frozenset[Key]:
    """What is frozen is part of the mathematics. One element is a constant only if neutral."""
    learned = [parameter for parameter in model.parameters() if parameter.requires_grad]
    keys = filter(None, map(_key, (*learned, *_statistics(model))))
    return frozenset(key for key in keys if key[1] > 1 or key[0] in NEUTRAL)


class _Fills(Observer):
    def __init__(self, variation: Variation) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._variation = variation
        # Held, so that no other tensor gets their addresses.
        self._registered: dict[int, torch.Tensor] = {}

    def on_register(self, _module: nn.Module, name: str, tensor: torch.Tensor | None) -> None:
        if tensor is not None and (isinstance(tensor, nn.Parameter) or name in _STATISTICS):
            self._registered[tensor.untyped_storage().data_ptr()] = tensor
            self._variation.apply(tensor)

    def run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result = func(*args, **kwargs)
        if operator_name(func) in FILLING:
            for tensor in tensors_in(result):
                is_registered = tensor.untyped_storage().data_ptr() in self._registered
                if is_registered or self._variation.moment == "filled":
                    self._variation.apply(tensor)
        return result


def _statistics(model: nn.Module) -> list[torch.Tensor]:
    return [buffer for name, buffer in model.named_buffers() if name.endswith(_STATISTICS)]


def _key(tensor: torch.Tensor) -> Key | None:
    if tensor.dtype not in WIDE_FLOATS or tensor.is_meta or tensor.numel() == 0:
        return None
    least, greatest = map(float, tensor.detach().aminmax())
    return (least + 0.0, tensor.numel()) if least == greatest else None
