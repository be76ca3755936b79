"""Forward and backward as one ordinary call, alike for the reference and for a submission.

Its last argument has an upstream gradient for each output, or None for one that cannot have any.
Its result is the outputs, then the gradients of the inputs, and then those of the parameters.
"""

import contextlib
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import torch
from torch import nn

from .nested import leaves, map_leaves, tensors_in

Upstream = list[torch.Tensor | None]
Gradient = tuple[torch.Tensor | None, Any]
"""What backward gave, and something with the `shape` and the `dtype` that it should have."""


class MalformedResult(Exception):
    """Forward's outputs do not fit the upstream gradients, or backward's do not fit the inputs."""


def is_differentiable(value: object) -> bool:
    """Floats of 8 bits or fewer are a quantiser's codes, and nothing is trained in them."""
    return isinstance(value, torch.Tensor) and (
        value.is_complex() or (value.is_floating_point() and value.itemsize > 1)
    )


def trainable(model: nn.Module) -> dict[str, nn.Parameter]:
    return {n: p for n, p in model.named_parameters() if p.requires_grad and is_differentiable(p)}


@contextlib.contextmanager
def autograd_on() -> Iterator[None]:
    """On a card, backward would otherwise run on a thread of autograd's own."""
    with torch.enable_grad(), torch.autograd.set_multithreading_enabled(False):
        yield


class BothPasses(nn.Module):
    def __init__(self, model: Any, begin_backward: Callable[[], None]) -> None:
        super().__init__()
        self.model = model
        self.begin_backward = begin_backward
        # These describe the latest call.
        self.output_count = self.result_count = 0
        self.detached_outputs: list[int] = []
        """Those that could have a gradient, and have no `grad_fn`."""
        self.absent_gradients: list[int] = []
        """By their places in the result, those that were None, for which it has zeros."""

    @property
    def gaps(self) -> dict[str, list[int]]:
        return {name: getattr(self, name) for name in ("detached_outputs", "absent_gradients")}

    def named_parameters(self, *args: Any, **kwargs: Any) -> Iterator[tuple[str, nn.Parameter]]:
        return self._inner.named_parameters(*args, **kwargs)

    def forward(self, *arguments: Any) -> list[Any]:
        *inputs, upstream = arguments
        parameters = list(self._inner.parameters())
        sources = [t.detach().requires_grad_() for t in tensors_in(inputs) if is_differentiable(t)]
        unused = iter(sources)

        def tracked(tensor: torch.Tensor) -> Any:
            return _Writable.apply(next(unused)) if is_differentiable(tensor) else tensor  # type: ignore[no-untyped-call]

        for module in self.modules():
            # MIOpen's and cuDNN's have a backward only in training mode.
            if isinstance(module, nn.RNNBase) and not module.dropout:
                module.train()
        try:
            with autograd_on():
                outputs = leaves(self.model(*map_leaves(torch.Tensor, tracked, inputs)))
                pairs = paired_with(upstream, outputs)
                self.detached_outputs = [i for i, (y, _) in pairs.items() if not y.requires_grad]
                self.begin_backward()
                self._run_backward([pair for pair in pairs.values() if pair[0].requires_grad])
            gradients: list[Gradient] = [(source.grad, source) for source in sources]
            return self._result(outputs, gradients + self._of_parameters())
        finally:
            for parameter in parameters:
                parameter.grad = None
            _detach_state(self._inner)

    @property
    def _inner(self) -> nn.Module:
        return self.model if isinstance(self.model, nn.Module) else nn.Module()

    def _run_backward(self, pairs: list[tuple[torch.Tensor, torch.Tensor]]) -> None:
        """`torch.autograd.backward` would switch function modes off, and take a second to load."""
        if pairs:
            outputs, upstream = zip(*pairs, strict=True)
            engine: Any = torch.autograd.Variable._execution_engine
            options = {"allow_unreachable": True, "accumulate_grad": True}
            engine.run_backward(outputs, upstream, False, False, (), **options)

    def _of_parameters(self) -> list[Gradient]:
        return [(parameter.grad, parameter) for parameter in trainable(self._inner).values()]

    def _result(self, outputs: list[Any], gradients: list[Gradient]) -> list[Any]:
        def zeros(like: Any) -> torch.Tensor:
            device = next((output.device for output in tensors_in(outputs)), None)
            return torch.zeros(like.shape, dtype=like.dtype, device=device)

        self.output_count, self.result_count = len(outputs), len(outputs) + len(gradients)
        numbered = zip(count(len(outputs)), gradients)
        self.absent_gradients = [index for index, (found, _) in numbered if found is None]
        return [
            *map_leaves(torch.Tensor, torch.Tensor.detach, outputs),
            *(zeros(like) if found is None else found for found, like in gradients),
        ]


def paired_with(
    upstream: Upstream, outputs: list[Any]
) -> dict[int, tuple[torch.Tensor, torch.Tensor]]:
    """By its index, each output that has an upstream gradient, with that gradient."""
    if len(outputs) != len(upstream):
        raise MalformedResult(f"forward returned {len(outputs)} tensors, not {len(upstream)}")
    pairs = {}
    for index, (output, gradient) in enumerate(zip(outputs, upstream, strict=True)):
        if gradient is None:
            continue
        label = f"output {index}" if len(outputs) > 1 else "the output"
        if not isinstance(output, torch.Tensor):
            raise MalformedResult(f"{label} is a {type(output).__name__}, not a tensor")
        if output.shape != gradient.shape:
            shapes = tuple(output.shape), tuple(gradient.shape)
            raise MalformedResult(f"{label} has shape {shapes[0]}, expected {shapes[1]}")
        pairs[index] = (output, gradient)
    return pairs


class _Writable(torch.autograd.Function):
    """The same memory, as a tensor that is no leaf, since forward may write to an input."""

    @staticmethod
    def forward(context: Any, leaf: torch.Tensor) -> torch.Tensor:
        context.set_materialize_grads(False)
        return leaf.detach()

    @staticmethod
    def backward(_context: Any, *gradients: torch.Tensor) -> torch.Tensor:
        return gradients[0]


def _detach_state(model: nn.Module) -> None:
    """A hidden state that forward keeps would lead the next backward into this call's graph."""
    for module in model.modules():
        for tensors in (module._buffers, vars(module)):
            for name, value in tensors.items():
                if isinstance(value, torch.Tensor | tuple | list) and any(
                    tensor.grad_fn for tensor in tensors_in(value)
                ):
                    tensors[name] = map_leaves(torch.Tensor, torch.Tensor.detach, value)
