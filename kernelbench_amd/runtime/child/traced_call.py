"""The closer look that an untimed call gets."""

import contextlib
import sys
from collections.abc import Callable
from typing import Any

import torch

from ..tensors.global_state import is_tf32_on
from ..tensors.nested import tensors_in
from ..tensors.operators import ALLOCATING, CONVOLUTION, PRODUCT, family, operator_name
from ..tensors.value_trace import ValueTrace, has_memory, is_capturing_graph, whole_storage

_MAX_HELD = 8


class TracedCall(ValueTrace):  # type: ignore[no-untyped-call]
    def __init__(
        self, launch_count: Callable[[], int], poison_byte: int, held_sizes: set[int]
    ) -> None:
        """New tensors with one of `held_sizes` elements are looked at again when the call ends."""
        super().__init__(launch_count)
        self._poison_byte = poison_byte
        self._held_sizes = held_sizes
        self._held: list[torch.Tensor] = []
        self._tf32_operator: str | None = None

    def run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        result, name = super().run(func, args, kwargs), operator_name(func)
        if name in ALLOCATING and has_memory(result):
            self._poison(result)
        is_held = len(self._held) < _MAX_HELD and self._held_sizes
        for tensor in filter(has_memory, tensors_in(result) if is_held else []):
            if tensor.numel() in self._held_sizes and not func.is_view:
                self._held.append(tensor)
        if family(name) in (PRODUCT, CONVOLUTION) or "rnn" in name:
            is_single = tensors_in(args)[0].dtype == torch.float32
            if is_single and is_tf32_on(for_convolutions=family(name) != PRODUCT):
                self._tf32_operator = name
        return result

    def report(self, outputs: list[torch.Tensor]) -> dict[str, Any]:
        for tensor in self._held:
            self.look_again(tensor)
        storages = [self.value_of(tensor) for tensor in outputs]
        is_written_by_kernel = any(self.values[index].sources is None for index in storages)
        returned = list(map(self.part_of, storages, outputs))
        return {
            "uses": self.uses,
            "values": self.values if self.is_complete else [],
            "returned": returned if self.is_complete else [],
            "is_written_by_kernel": is_written_by_kernel,
            "tf32_operator": self._tf32_operator,
        }

    def _poison(self, tensor: torch.Tensor) -> None:
        if tensor.numel() and not is_capturing_graph():
            whole_storage(tensor).view(torch.uint8).fill_(self._poison_byte)
            if tensor.is_cuda:
                # A kernel on another stream has no reason to wait for this.
                torch.cuda.current_stream().synchronize()


def without_compilation() -> contextlib.AbstractContextManager[Any]:
    """The kernels that torch.compile writes are PyTorch's work too, and would not be seen."""
    if "torch._dynamo" not in sys.modules:
        return contextlib.nullcontext()
    stance: contextlib.AbstractContextManager[Any] = torch.compiler.set_stance("force_eager")
    return stance
