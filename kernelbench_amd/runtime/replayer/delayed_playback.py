"""Runs a plan in another order that its streams allow, one step at a time."""

from typing import Any

import torch

from ..plans.arguments import named
from ..plans.loaded_plan import LoadedPlan
from ..plans.playback import Interpreter, Playback
from ..plans.precedence import ARRIVAL, Precedence
from ..plans.steps import OperatorCall, Read, View
from ..protocol import Delay
from ..tensors.addresses import bytes_in
from ..tensors.nested import leaves, tensors_in
from .clashes import Clashes


class _EarlyBuffers(dict[int, torch.UntypedStorage]):
    """On a card, an operator's result has its memory before the operator has run."""

    def __init__(self, loaded: LoadedPlan) -> None:
        self._device = loaded.device
        self._results: dict[int, list[View]] = {}
        self.unwritten: set[int] = set()
        for step in loaded.plan.steps:
            for view in (step.results or ()) if isinstance(step, OperatorCall) else ():
                self._results.setdefault(view.buffer, []).append(view)

    def __missing__(self, buffer: int) -> torch.UntypedStorage:
        view = max(self._results[buffer], key=_end_of)
        tensor = torch.empty(_end_of(view), dtype=named(view.dtype), device=self._device)
        self.unwritten.add(buffer)
        self[buffer] = _spoiled(tensor).untyped_storage()
        return self[buffer]


class DelayedPlayback(Playback):
    def __init__(
        self,
        loaded: LoadedPlan,
        inputs: list[torch.Tensor],
        poison_byte: int,
        interpret: Interpreter | None,
    ) -> None:
        super().__init__(loaded, inputs, None, poison_byte, False, interpret)
        self._inputs = inputs
        self._early = _EarlyBuffers(loaded)
        self._early.update(self.buffers)
        self.buffers = self._early

    def run_delayed(
        self, precedence: Precedence, delay: Delay
    ) -> tuple[list[torch.Tensor], list[float]]:
        """The outputs as the caller finds them, and a digest of all that host code reads."""
        inputs = self._inputs[: len(self._inputs) - delay.weight_count]
        arriving = [(tensor, tensor.clone()) for tensor in inputs]
        for tensor, _ in arriving:
            _spoiled(tensor)
        # Only the emulator can tell whether a kernel's stores are atomic.
        is_emulated = self._loaded.device == "cpu"
        clashes = Clashes(self._loaded, self, precedence) if is_emulated else None
        outputs, digests = [], {}
        for index in precedence.order(delay):
            if index == ARRIVAL:
                for tensor, values in arriving:
                    tensor.copy_(values)
            elif index == precedence.departure:
                outputs = [tensor.clone() for tensor in self.outputs()]
            elif clashes and delay.covers(index):
                with clashes.watching(index):
                    digests[index] = self._run_step(index)
            else:
                digests[index] = self._run_step(index)
        return outputs, [number for index in sorted(digests) for number in digests[index]]

    def _run_step(self, index: int) -> list[float]:
        step, result = self._loaded.plan.steps[index], self.run(index)
        if self._loaded.device == "cuda":
            torch._C._cuda_synchronize()  # A copy to pinned memory is read below.
        if isinstance(step, Read):
            dtype = self.whole(step.source.buffer).dtype
            is_raw = result.dtype == torch.uint8 and not result.numel() % dtype.itemsize
            return _digest(result.flatten().clone().view(dtype) if is_raw else result)
        if not isinstance(step, OperatorCall):
            return []
        for tensor, view in zip(tensors_in(result), step.results or (), strict=True):
            if view.buffer >= step.first_buffer and view.buffer in self._early.unwritten:
                self.tensor(view).copy_(tensor)
        on_host = (
            leaf
            for leaf in leaves(result)
            if isinstance(leaf, int | float)
            or (isinstance(leaf, torch.Tensor) and leaf.device.type != self._loaded.device)
        )
        return [number for value in on_host for number in _digest(value)]


def _end_of(view: View) -> int:
    reach = sum((n - 1) * stride for n, stride in zip(view.shape, view.strides, strict=True))
    return 0 if 0 in view.shape else view.offset + reach + 1


def _spoiled(tensor: torch.Tensor) -> torch.Tensor:
    """An integer may be an index, and a wild one would hurt a card."""
    if tensor.is_floating_point() or tensor.is_complex():
        bytes_in(tensor.untyped_storage()).fill_(0xFF)
        return tensor
    return tensor.fill_(1)


def _digest(value: Any) -> list[float]:
    """Sums, so that values which differ only by rounding have nearly the same one."""
    sizes = torch.as_tensor(value).to(torch.complex128).abs()
    is_finite = sizes.isfinite()
    return [float(sizes[is_finite].clamp(max=1e100).sum()), float((~is_finite).sum())]
