"""An operator's arguments and results as JSON, and back."""

from collections.abc import Callable
from typing import Any

import torch

from .steps import CannotReplay, View

_NAMED = (torch.dtype, torch.layout, torch.memory_format)


class CannotEncode(Exception):
    """The message names what a plan cannot hold."""


def encoded(value: Any, view_of: Callable[[torch.Tensor], View]) -> Any:
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [encoded(item, view_of) for item in value]
    if isinstance(value, torch.Tensor):
        return {"tensor": vars(view_of(value))}
    if isinstance(value, complex):
        return {"complex": [value.real, value.imag]}
    if isinstance(value, torch.device):
        return {"device": value.type}
    if isinstance(value, _NAMED):
        return {"torch": name_of(value)}
    raise CannotEncode(f"an argument of the type {type(value).__name__}")


def decoded(value: Any, tensor_of: Callable[[View], torch.Tensor]) -> Any:
    match value:
        case list():
            return [decoded(item, tensor_of) for item in value]
        case {"tensor": view}:
            return tensor_of(View(**view))
        case {"complex": [real, imaginary]}:
            return complex(real, imaginary)
        case {"device": "cpu" | "cuda" as device}:
            return torch.device(device)
        case {"torch": name}:
            return named(name)
        case dict():
            raise CannotReplay("an argument is of no known kind")
    return value


def views_in(value: Any) -> list[View]:
    views: list[Any] = []
    decoded(value, views.append)  # type: ignore[arg-type]
    return views


def name_of(value: object) -> str:
    return str(value).removeprefix("torch.")


def named(name: str) -> Any:
    if not isinstance(value := vars(torch).get(name), _NAMED):
        raise CannotReplay(f"torch has no type or layout {name}")
    return value


def view_at(buffer: int, tensor: torch.Tensor, offset: int) -> View:
    layout = (list(tensor.shape), list(tensor.stride()))
    return View(buffer, name_of(tensor.dtype), offset, *layout, tensor.is_conj())


def tensor_in(storage: torch.UntypedStorage, view: View) -> torch.Tensor:
    """torch refuses a view that reaches outside the storage."""
    flat = torch.empty(0, dtype=named(view.dtype), device=storage.device).set_(storage)
    tensor = flat.as_strided(view.shape, view.strides, view.offset)
    return tensor.conj() if view.is_conjugate else tensor
