"""Inputs and outputs may be tensors, numbers, or tuples, lists and dicts of them."""

from collections.abc import Callable
from typing import Any

import torch


def leaves(value: Any) -> list[Any]:
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value, key=str)]
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves(item)]
    return [] if value is None else [value]


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, torch.Tensor)]


def map_leaves(kind: type, change: Callable[[Any], Any], value: Any) -> Any:
    """A copy of `value` with `change` applied to each leaf of type `kind`, in `leaves` order."""
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, dict):
        changed = {key: map_leaves(kind, change, value[key]) for key in sorted(value, key=str)}
        return {key: changed[key] for key in value}
    if isinstance(value, tuple | list):
        rebuild = getattr(value, "_make", type(value))  # A named tuple has its own way.
        return rebuild(map_leaves(kind, change, item) for item in value)
    return value


def output_tensors(output: Any, device: str) -> list[torch.Tensor]:
    """The leaves of a forward's result, with Python numbers as scalar tensors."""
    tensors = []
    for leaf in leaves(output):
        if isinstance(leaf, bool | int | float):
            leaf = torch.tensor(leaf, device=device)
        if not isinstance(leaf, torch.Tensor):
            raise TypeError(f"forward returned a {type(leaf).__name__}, not a tensor or a number")
        tensors.append(leaf)
    return tensors


def byte_count(tensors: list[torch.Tensor]) -> int:
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors)
