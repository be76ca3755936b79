"""What a task computes, whatever it calls things: its operators, their wiring and their shapes."""

from dataclasses import dataclass
from typing import Any

import torch

from ....errors import ignoring_warnings
from ....files.cache import digest
from ....runtime.tensors.nested import tensors_in
from ....runtime.tensors.operators import Observer, computes, operator_name
from ...sizing.trace import meta_tensors, on_meta
from ...task import Task


@dataclass(frozen=True)
class OperatorGraph:
    signature: str
    operators: list[str]
    depth: int
    """The operators on its longest path."""
    input_shapes: list[list[int]]


def operator_graph(task: Task) -> OperatorGraph:
    """At full size. Only what reaches the output counts, and not the order of its statements."""
    with torch.no_grad(), ignoring_warnings():
        model, inputs = on_meta(task, {})
        with meta_tensors(), _Wiring() as wiring:
            outputs = [wiring.origin(tensor) for tensor in tensors_in(model(*inputs))]
    shapes = [list(tensor.shape) for tensor in tensors_in(inputs)]
    depth = max((depth for _, depth in outputs), default=0)
    return OperatorGraph(digest(shapes, outputs), wiring.operators, depth, shapes)


class _Wiring(Observer):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.operators: list[str] = []
        self._origins: dict[int, tuple[str, int]] = {}
        self._alive: list[torch.Tensor] = []

    def origin(self, tensor: torch.Tensor) -> tuple[str, int]:
        name, depth = self._origins.get(id(tensor), ("given", 0))
        return f"{name}{list(tensor.shape)}", depth

    def run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        sources = [self.origin(tensor) for tensor in tensors_in([args, kwargs])]
        result = func(*args, **kwargs)
        depth = max((depth for _, depth in sources), default=0)
        if computes(func):
            self.operators.append(operator_name(func))
            # An axis is part of the graph. A scalar's value is not.
            axes = [
                value
                for argument, value in zip(func._schema.arguments, args, strict=False)
                if argument.name == "dim"
            ]
            origin = digest(operator_name(func), sources, axes), depth + 1
        else:
            first = tensors_in(args)[:1]
            origin = self._origins.get(id(first[0]), ("given", 0)) if first else ("given", 0)
        for tensor in tensors_in(result):
            self._origins[id(tensor)] = origin
            self._alive.append(tensor)
        return result
