"""Runs a model on tensors of any size at no cost: large ones are never computed or touched."""

from typing import Any

import torch

from ..tensors.nested import map_leaves, tensors_in
from ..tensors.operators import ALLOCATING, FILLING, Observer, operator_name

# Smaller tensors may hold sizes and offsets, which have to be right.
_LARGE_ELEMENTS = 1 << 16
# These allocate and then write in place, so they need not ask the slow meta device for a shape.
_MAKERS = FILLING | {"rand", "randn", "rand_like", "randn_like", "clone", "_to_copy"}


class CannotBlank(BaseException):
    """An operator needs real values. No `except Exception` of the submission's catches this."""


def blank(tensor: torch.Tensor, device: str = "cpu") -> torch.Tensor:
    """In a dry run, new memory reads as zeros."""
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=device)


class BlankOperators(Observer):  # type: ignore[no-untyped-call]
    def run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        operands = tensors_in([args, kwargs])
        if func.is_view or operator_name(func) in (*ALLOCATING, "resize", "set", "_unsafe_view"):
            return func(*args, **kwargs)
        try:
            if operands and not any(map(_is_large, operands)):
                return func(*args, **kwargs)
            if func._schema.is_mutable and operator_name(func) + "_" == func._opname:
                return args[0]
            if func._schema.is_mutable and "out" in kwargs:
                return kwargs["out"]
            if operator_name(func) in _MAKERS:
                with self:
                    cpu = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
                    return func.redispatch(cpu, *args, **kwargs)
            shaped_args, shaped_kwargs = map_leaves(torch.Tensor, _shape_only, (args, kwargs))
            if any(argument.name == "device" for argument in func._schema.arguments):
                shaped_kwargs["device"] = torch.device("meta")
            shaped = func(*shaped_args, **shaped_kwargs)
            if not operands and not any(map(_is_large, tensors_in(shaped))):
                return func(*args, **kwargs)
            return map_leaves(torch.Tensor, blank, shaped)
        except Exception as error:
            raise CannotBlank from error


def _is_large(tensor: torch.Tensor) -> bool:
    return tensor.numel() >= _LARGE_ELEMENTS


def _shape_only(tensor: torch.Tensor) -> torch.Tensor:
    return blank(tensor, "meta")
