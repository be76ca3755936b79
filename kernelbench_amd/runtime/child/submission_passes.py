"""Has a submission make both passes, and gives its gradients in the reference's order."""

import math
from collections.abc import Callable, Iterator
from itertools import compress, permutations
from typing import Any

import torch
from torch import nn

from ..gradient_protocol import (
    Differentiate,
    ParameterPlace,
    ParameterSample,
    PlaceParameters,
    Places,
    sampled_values,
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

_MOST_PERMUTED_AXES = 5
# A constructor may work out a first value in another way than the reference's does.
_ROUNDING = 1e-5


class ModulePasses(BothPasses):
    """Through autograd."""

    def __init__(self, model: Any, begin_backward: Callable[[], None], request: Differentiate):
        super().__init__(model, begin_backward)
        self._wanted = request.parameters
        self._unshift: Callable[[], object] = list
        with unobserved():
            self.places = request.places or _find(self._wanted, dict(self.named_parameters()))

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
        return _rows(view, start, counts[place.part])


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


def _find(wanted: list[ParameterSample], held: dict[str, nn.Parameter]) -> Places:
    """Equal values count for most, and then an equal name. Order decides among what is left."""
    places: Places = [None] * len(wanted)
    for by_values, by_name in ((True, True), (True, False), (False, True), (False, False)):
        if (by_values, by_name) == (False, True):
            for name in list(held):
                if parts := _parts_of(name, held[name], wanted, places):
                    places = [parts.get(index, place) for index, place in enumerate(places)]
                    del held[name]
        for index, sample in enumerate(wanted):
            names = [name for name in held if name == sample.name or not by_name]
            found = (
                ParameterPlace(name, axes)
                for name in names
                for axes in _layouts(held[name], sample, may_reshape=by_values or by_name)
                if not by_values or _has_values(held[name].permute(axes), sample)
            )
            if places[index] is None and (place := next(found, None)):
                places[index] = place
                del held[place.name]
    return places


def _parts_of(
    name: str, joined: torch.Tensor, wanted: list[ParameterSample], places: Places
) -> dict[int, ParameterPlace]:
    """Of one that is several of the reference's end to end, as for queries, keys and values."""
    for axes in _orders(joined) if joined.dim() and joined.numel() else ():
        view, parts, start = joined.permute(axes), dict[int, ParameterPlace](), 0
        left = {i: math.prod(each.shape) for i, each in enumerate(wanted) if not places[i]}
        while start < view.numel():
            fitting = (
                index
                for index, count in left.items()
                if _rows(view, start, count).numel() == count
                and _has_values(_rows(view, start, count), wanted[index])
            )
            if (index := next(fitting, None)) is None:
                break
            parts[index] = ParameterPlace(name, axes, len(parts))
            start += left.pop(index)
        if start == view.numel() and len(parts) > 1:
            return parts
    return {}


def _rows(view: torch.Tensor, start: int, count: int) -> torch.Tensor:
    """Both numbers count elements."""
    row = math.prod(view.shape[1:])
    return view[start // row : (start + count) // row]


def _orders(parameter: torch.Tensor) -> list[tuple[int, ...]]:
    axes = range(parameter.dim())
    return list(permutations(axes)) if len(axes) <= _MOST_PERMUTED_AXES else [tuple(axes)]


def _layouts(
    parameter: torch.Tensor, sample: ParameterSample, may_reshape: bool
) -> Iterator[tuple[int, ...]]:
    """Orders of its axes, first those that give the reference's shape."""
    if parameter.numel() != math.prod(sample.shape):
        return
    orders = _orders(parameter)
    lengths = [length for length in sample.shape if length != 1]
    for order in orders:
        if [parameter.shape[axis] for axis in order if parameter.shape[axis] != 1] == lengths:
            yield order
    if may_reshape and sample.values:
        yield from orders


def _has_values(view: torch.Tensor, sample: ParameterSample) -> bool:
    pairs = zip(sampled_values(view), sample.values, strict=True) if sample.values else ()
    return all(math.isclose(own, theirs, rel_tol=_ROUNDING) for own, theirs in pairs)
