"""An operator's shape function: the reference, run on tensors that hold no data."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch


class OutputShapes:
    def __init__(self, reference: Any, arguments: Sequence[Any], named: Mapping[str, Any]) -> None:
        # The caller's random numbers are left for the real model's weights.
        with torch.random.fork_rng(devices=[]):
            try:
                with torch.device("meta"):
                    self._model = reference(*arguments, **named)
            except (RuntimeError, NotImplementedError):  # Its constructor reads values.
                self._model = reference(*arguments, **named)

    def __call__(self, inputs: Sequence[Any]) -> list[torch.Tensor]:
        tensors = flattened(inputs)
        dtype = next((tensor.dtype for tensor in tensors if tensor.is_floating_point()), None)

        def blank(tensor: torch.Tensor) -> torch.Tensor:
            kind = dtype if dtype and tensor.is_floating_point() else tensor.dtype
            return torch.empty(tensor.shape, dtype=kind, device=tensors[0].device)

        state = dict(self._model.named_parameters()) | dict(self._model.named_buffers())
        for prefix, module in self._model.named_modules():
            attributes = ((n, v) for n, v in vars(module).items() if isinstance(v, torch.Tensor))
            state |= {f"{prefix}.{name}".lstrip("."): value for name, value in attributes}
        with torch.no_grad():
            blanks = {name: blank(tensor) for name, tensor in state.items()}
            outputs = flattened(torch.func.functional_call(self._model, blanks, tuple(inputs)))
        return [output.new_empty(output.shape) for output in outputs]


def flattened(value: Any) -> list[torch.Tensor]:
    """Its tensors, in the order in which the judge compares them."""
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value, key=str)]
    if isinstance(value, tuple | list):
        return [tensor for item in value for tensor in flattened(item)]
    return [value] if isinstance(value, torch.Tensor) else []
