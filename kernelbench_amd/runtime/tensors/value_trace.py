"""Follows the values of one call: which ones PyTorch made, from what, and which it did not."""

from typing import Any, NamedTuple

import torch

from .nested import tensors_in
from .operators import ALLOCATING, FILLING, OperatorLog, logged_name, operator_name
from .summaries import Summary, summarise

# A long recurrence has more. Its operators are still logged.
MAX_VALUES = 10_000
_NO_MEMORY = Summary(-1, 0.0, 0.0, 0.0, 1.0)


class TracedValue(NamedTuple):
    summary: Summary
    sources: list[int] | None
    """The earlier values that it was made from. None if a kernel may have written it."""
    operator: str | None


class ValueTrace(OperatorLog):  # type: ignore[no-untyped-call]
    """A value is the content of a whole storage, so views and partial writes need no care."""

    def __init__(self) -> None:
        super().__init__()
        self.values: list[TracedValue] = []
        self.is_complete = True
        self.launches = 0
        """Of whatever writes memory and is no operator: kernels, copies and fills."""
        self.known_to_host: list[int] = []
        """What host code brings in from here on may be made from these values."""
        # By address and size: the value if it is known, and the launches made by then.
        self._storages: dict[tuple[int, int], tuple[int | None, int]] = {}

    def run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = operator_name(func)
        if len(self.values) >= MAX_VALUES:
            self.is_complete = False
        if not self.is_complete or (func.is_view and name != "lift_fresh"):
            return super().run(func, args, kwargs)
        # What lies beside a partial `out` stays in the storage.
        read = [args, {k: v for k, v in kwargs.items() if k != "out" or not _fills_storage(v)}]
        is_maker = name in ALLOCATING or (name in FILLING and name not in ("fill", "zero"))
        sources = [] if is_maker else [self.value_of(tensor) for tensor in tensors_in(read)]
        result = super().run(func, args, kwargs)
        sources = sources or list(self.known_to_host)
        for tensor in filter(has_memory, tensors_in(result)):
            index = None
            if name not in ALLOCATING:
                index = self._add(_summary_of_storage(tensor), sources, logged_name(func, args))
                self.part_of(index, tensor)
            self._storages[_storage_key(tensor)] = (index, self.launches)
        return result

    def value_of(self, tensor: torch.Tensor) -> int:
        """The index of what `tensor` holds now."""
        if not has_memory(tensor):
            return self._add(_NO_MEMORY, None, None)
        key, launches = _storage_key(tensor), self.launches
        index, launches_then = self._storages.get(key, (None, 0))
        if index is None or launches != launches_then:
            summary = _summary_of_storage(tensor)
            if index is None or summary != self.values[index].summary:
                index = self._add(summary, [] if launches == launches_then else None, None)
            self._storages[key] = (index, launches)
        return index

    def part_of(self, index: int, tensor: torch.Tensor) -> int:
        """`tensor` as a value of its own, if it is less than its storage, which is `index`."""
        if not has_memory(tensor) or tensor.numel() >= self.values[index].summary.elements:
            return index
        return self._add(summarise(tensor), [index], None)

    def add_from_host(self, tensor: torch.Tensor) -> None:
        index = self._add(_summary_of_storage(tensor), list(self.known_to_host), None)
        self._storages[_storage_key(tensor)] = (index, self.launches)

    def add_library_call(self, name: str) -> None:
        """It may have read what any kernel wrote. Its results come in as host code's do."""
        sources: list[int] | None = None if self.launches else []
        self.known_to_host = [self._add(_NO_MEMORY, sources, name)]

    def _add(self, summary: Summary, sources: list[int] | None, operator: str | None) -> int:
        self.values.append(TracedValue(summary, sources, operator))
        return len(self.values) - 1


def has_memory(tensor: torch.Tensor) -> bool:
    is_dense = tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_quantized)
    return is_dense and not tensor.is_meta and type(tensor) in (torch.Tensor, torch.nn.Parameter)


def whole_storage(tensor: torch.Tensor) -> torch.Tensor:
    elements = tensor.untyped_storage().nbytes() // tensor.element_size()
    return torch.as_strided(tensor, (elements,), (1,), 0)


def _fills_storage(out: Any) -> bool:
    return all(t.nbytes == t.untyped_storage().nbytes() for t in tensors_in(out) if has_memory(t))


def _summary_of_storage(tensor: torch.Tensor) -> Summary:
    return summarise(whole_storage(tensor))


def _storage_key(tensor: torch.Tensor) -> tuple[int, int]:
    storage = tensor.untyped_storage()
    return storage.data_ptr(), storage.nbytes()
