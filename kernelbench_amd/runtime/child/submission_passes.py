"""Has a submission make both passes, and gives its gradients in the reference's order."""

import math
from collections.abc import Callable
from itertools import compress
from typing import Any

import torch

from ..gradient_protocol import (
    Differentiate,
    ParameterPlace,
    PlaceParameters,
    shift_of,
)
from ..tensors.addresses import unobserved
from ..tensors.both_passes import (
    BothPasses,
    Gradient,
    MalformedResult,
    is_differentiable,
    paired_with,
)
from ..tensors.nested import leaves, tensors_in
from .parameter_search import find_places, holders_of, part_of_joined


class ModulePasses(BothPasses):
    """Through autograd."""

    def __init__(self, model: Any, begin_backward: Callable[[], None], request: Differentiate):
        super().__init__(model, begin_backward)
        self._wanted = request.parameters
        self._unshift: Callable[[], object] = list
        self._unfollowed: list[int] = []
        held = dict(self.named_parameters())
        with unobserved():
            self.places = request.places or find_places(self._wanted, dict(held))
            self._holders = {} if request.places else holders_of(self._wanted, self.places, held)

    @property
    def gaps(self) -> dict[str, list[int]]:
        first = self.result_count - len(self._wanted)
        return super().gaps | {"unfollowed_gradients": [first + n for n in self._unfollowed]}

    def place(self, request: PlaceParameters) -> None:
        with unobserved(), torch.no_grad():
            self._unshift()
            self.places, self._unshift = request.places, list
            if request.shifted is not None and (place := self.places[request.shifted]):
                view = self._at(place, self._inner.get_parameter(place.name))
                before = view.clone()
                view.add_(shift_of(view))
                self._unshift = lambda: view.copy_(before)

    def _of_parameters(self) -> list[Gradient]:
        held, gradients = dict(self.named_parameters()), list[Gradient]()
        self._unfollowed = [n for n, name in self._holders.items() if held[name].grad is not None]
        for wanted, place in zip(self._wanted, self.places, strict=True):
            found = held[place.name].grad if place and place.name in held else None
            if place and found is not None:
                # An embedding's may be sparse.
                found = self._at(place, found.to_dense()).reshape(wanted.shape)
            gradients.append((found, wanted))
        return gradients

    def _at(self, place: ParameterPlace, tensor: torch.Tensor) -> torch.Tensor:
        view = tensor.permute(place.axes)
        if place.part is None:
            return view
        counts = {
            other.part: math.prod(sample.shape)
            for sample, other in zip(self._wanted, self.places, strict=True)
            if other and other.name == place.name
        }
        start = sum(counts[part] for part in range(place.part))
        return part_of_joined(view, place.joined_axis, start, counts[place.part])


class BoundPasses(BothPasses):
    """Through the function `backward` that a bare .hip file binds. It keeps nothing of forward."""

    def __init__(
        self, model: Any, begin_backward: Callable[[], None], request: Differentiate, backward: Any
    ) -> None:
        super().__init__(model, begin_backward)
        self._is_trainable = request.is_trainable
        self._backward = backward

    def forward(self, *arguments: Any) -> list[Any]:
        first = len(arguments) - len(self._is_trainable)
        (*inputs, upstream), parameters = arguments[:first], arguments[first:]
        outputs = leaves(self.model(*inputs, *parameters))
        pairs = paired_with(upstream, outputs)
        sources = [*filter(is_differentiable, tensors_in(inputs))]
        is_wanted = [True] * len(sources) + self._is_trainable
        sources += compress(parameters, self._is_trainable)
        self.begin_backward()
        if self._backward is None:
            self.detached_outputs = list(pairs)
            return self._result(outputs, [(None, source) for source in sources])
        result = self._backward(*(gradient for _, gradient in pairs.values()), *inputs, *parameters)
        found = (
            list(result) if isinstance(result, tuple | list) else [result] * (result is not None)
        )
        if len(found) == len(is_wanted):
            found = list(compress(found, is_wanted))  # It need not know which are frozen.
        if len(found) != len(sources):
            raise MalformedResult(
                f"backward returned {len(found)} gradients, not {len(sources)}. Return one for "
                "each floating-point input, and then one for each parameter"
            )
        for index, (gradient, source) in enumerate(zip(found, sources, strict=True)):
            if gradient is not None and _form(gradient) != _form(source):
                forms = f"{_form(gradient)}, expected {_form(source)}"
                raise MalformedResult(
                    f"gradient {index} of those that backward returned is {forms}"
                )
        return self._result(outputs, list(zip(found, sources, strict=True)))


def _form(value: Any) -> str:
    is_tensor = isinstance(value, torch.Tensor)
    return f"{value.dtype} of shape {tuple(value.shape)}" if is_tensor else type(value).__name__
