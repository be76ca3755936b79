"""Tasks that need autograd: any under the setting `backward`, and one whose forward calls it."""

import ast
import copy
import functools
import inspect
import random
import types
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
from torch import nn
from torch.overrides import _pop_mode_temporarily
from torch.utils._python_dispatch import _disable_current_modes, _get_current_dispatch_mode_stack

from ...errors import is_device_error
from ...failures import Cause, Failure
from ...files.text import describe_exception, shorten
from .both_passes import (
    BothPasses,
    MalformedResult,
    Upstream,
    autograd_on,
    is_differentiable,
    trainable,
)
from .nested import leaves, map_leaves, tensors_in
from .operators import Observer, OperatorLog
from .summaries import summarise
from .value_trace import TracedValue, ValueTrace

BACKWARD = "backward"
"""In a list of the reference's operators or values, this name stands between the two passes."""
# The term that a norm's backward takes from the mean of the upstream gradient is otherwise within
# a 16-bit tolerance. A larger mean would hide a row that is missing from a sum.
_UPSTREAM_MEANS = (0.0, 0.0, 0.125, -0.125)
BOTH_PASSES = "__both_passes__"
"""Among a task's constants, it asks for the call that makes both passes."""
_CURE = "Judge it without --kb-backward."


def prepare_autograd(module: types.ModuleType, tree: ast.AST, backward: bool) -> None:
    """Makes a task that has run fit to be called. With `backward`, one call makes both passes."""
    calls = (node.func for node in ast.walk(tree) if isinstance(node, ast.Call))
    names = {getattr(func, "attr", None) or getattr(func, "id", None) for func in calls}
    if backward:
        _differentiate(module)
    elif names & {"backward", "grad"} and isinstance(module.Model, type):
        _allow_autograd_inside(module)


class AutogradInside:
    """Calls a forward that uses autograd itself as a training script would call it."""

    def __init__(self) -> None:
        self.tracked: list[int] = []
        """The tensors among the inputs for which `get_inputs` has set `requires_grad`."""

    def call(self, forward: Callable[..., Any], model: Any, inputs: tuple[Any, ...]) -> Any:
        numbers = iter(range(len(tensors_in(inputs))))

        def fresh(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.detach().requires_grad_(next(numbers) in self.tracked)

        try:
            with autograd_on():
                result = forward(*map_leaves(torch.Tensor, fresh, inputs))
            return map_leaves(torch.Tensor, torch.Tensor.detach, result)
        finally:
            if isinstance(model, nn.Module):
                model.zero_grad()  # Or `backward()` would add to this call's gradients.


def autograd_inside(model: nn.Module) -> AutogradInside | None:
    return getattr(type(model).forward, "autograd_inside", None)


def _allow_autograd_inside(module: Any) -> None:
    forward, get_inputs, inside = module.Model.forward, module.get_inputs, AutogradInside()

    @functools.wraps(get_inputs)
    def noting_get_inputs() -> list[Any]:
        inputs = list(get_inputs())
        inside.tracked = [i for i, tensor in enumerate(tensors_in(inputs)) if tensor.requires_grad]
        return inputs

    @functools.wraps(forward)
    def forward_with_autograd(self: nn.Module, *inputs: Any) -> Any:
        return inside.call(functools.partial(forward, self), self, inputs)

    # A submission's process is told which they are before any input is drawn.
    with suppress(Exception), _disable_current_modes(), torch.device("meta"):
        noting_get_inputs()
    vars(forward_with_autograd)["autograd_inside"] = inside
    module.Model.forward, module.get_inputs = forward_with_autograd, noting_get_inputs


class ReferencePasses(BothPasses):
    def __init__(self, model: nn.Module) -> None:
        super().__init__(model, _tell_observers)
        self.gradient_names: dict[int, str] = {}
        """By their places in the latest result."""
        self._signature = inspect.signature(model.forward)

    def forward(self, *arguments: Any) -> list[Any]:
        is_meta = any(tensor.is_meta for tensor in tensors_in(arguments))
        try:
            result = super().forward(*arguments)
        except MalformedResult as error:
            if is_meta:
                raise NotImplementedError from error  # It needs data.
            reason = f"the task's outputs change their shapes with its weights ({error}). {_CURE}"
            raise Failure(Cause.BROKEN_TASK, reason) from error
        if len(self.absent_gradients) == len(result) - self.output_count and not is_meta:
            reason = (
                "the task has no backward pass, as no output has a gradient with respect to any "
                f"input or parameter. {_CURE}"
            )
            raise Failure(Cause.BROKEN_TASK, reason)
        names = [
            *(f"the input {name}" for name in self._input_names(arguments[:-1])),
            *(f"the parameter {name}" for name in trainable(self.model)),
        ]
        numbered = enumerate(names, self.output_count)
        self.gradient_names = {index: f"the gradient of {name}" for index, name in numbered}
        return result

    def _run_backward(self, pairs: list[tuple[torch.Tensor, torch.Tensor]]) -> None:
        try:
            super()._run_backward(pairs)
        except RuntimeError as error:
            said = describe_exception(error)
            is_full = isinstance(error, torch.OutOfMemoryError) or "DefaultCPUAllocator" in said
            if is_full or is_device_error(said) or pairs[0][0].is_meta:
                raise  # The caller knows what to make of these.
            reason = f"PyTorch cannot differentiate the task ({shorten(said, 500)}). {_CURE}"
            raise Failure(Cause.BROKEN_TASK, reason) from error

    def _input_names(self, inputs: tuple[Any, ...]) -> list[str]:
        return [
            name if isinstance(value, torch.Tensor) else f"{name}[{index}]"
            for name, value in self._signature.bind(*inputs).arguments.items()
            for index, leaf in enumerate(leaves(value))
            if is_differentiable(leaf)
        ]


def gradient_names(model: nn.Module) -> dict[int, str]:
    return model.gradient_names if isinstance(model, ReferencePasses) else {}


def _tell_observers() -> None:
    observers = [mode for mode in _get_current_dispatch_mode_stack() if isinstance(mode, Observer)]
    with _disable_current_modes():
        nothing = torch.empty(0, device="cpu")
        for observer in observers:
            observer.observe(BACKWARD, (), nothing)
            if isinstance(observer, OperatorLog):
                observer.uses.append((BACKWARD, 0))
            if isinstance(observer, ValueTrace):
                observer.values.append(TracedValue(summarise(nothing), [], BACKWARD))


def _differentiate(module: types.ModuleType) -> None:
    """Only from outside, since the task's own code still means its own `Model` by that name."""
    names = vars(module)
    shapes = _OutputShapes(names)

    def get_inputs() -> list[Any]:
        # Before the task's code, which may set every global generator's seed.
        chance = random.Random(random.getrandbits(64))
        inputs = list(names["get_inputs"]())
        device = torch.empty(0).device
        with _function_modes_off(unless=device.type == "meta"):
            return [*inputs, _upstream(shapes.given(inputs, device), chance, device)]

    def make_model(*arguments: Any) -> ReferencePasses:
        return ReferencePasses(names["Model"](*arguments))

    seen = {"get_inputs": property(lambda _: get_inputs), "Model": property(lambda _: make_model)}
    module.__class__ = type("DifferentiatedTask", (types.ModuleType,), seen)


@contextmanager
def _function_modes_off(unless: bool) -> Iterator[None]:
    """So no distribution replaces an upstream gradient. An extreme one would only cancel."""
    with ExitStack() as popped:
        for _ in range(0 if unless else torch._C._len_torch_function_stack()):
            popped.enter_context(_pop_mode_temporarily())
        yield


def _upstream(outputs: list[Any], chance: random.Random, device: torch.device) -> Upstream:
    def drawn(output: torch.Tensor) -> torch.Tensor:
        tensor = torch.empty(output.shape, dtype=output.dtype, device=device)
        if tensor.is_meta:
            return tensor
        generator = torch.Generator(tensor.device).manual_seed(chance.getrandbits(63))
        return tensor.normal_(chance.choice(_UPSTREAM_MEANS), generator=generator)

    return [drawn(output) if is_differentiable(output) else None for output in outputs]


class _OutputShapes:
    def __init__(self, task: dict[str, Any]) -> None:
        self._task = task
        self._known: dict[str, list[Any]] = {}

    def given(self, inputs: list[Any], device: torch.device) -> list[Any]:
        """The outputs on the meta device. Forward runs on real values only if it needs them."""
        with _disable_current_modes():
            shapes = map_leaves(torch.Tensor, _on_meta, inputs)
            key = repr(shapes)
            try:
                if key not in self._known:
                    self._known[key] = self._outputs(shapes, torch.device("meta"))
                return self._known[key]
            except Exception:
                if any(tensor.is_meta for tensor in tensors_in(inputs)):
                    return []  # The call itself will fail likewise, or stop for lack of data.
        return self._outputs(inputs, device)

    def _outputs(self, inputs: list[Any], device: torch.device) -> list[Any]:
        with device, torch.no_grad():
            arguments = copy.deepcopy(self._task["get_init_inputs"]())
            model = self._task["Model"](*arguments).to(device)
            copies = map_leaves(torch.Tensor, lambda tensor: tensor.to(device, copy=True), inputs)
            return list(map_leaves(torch.Tensor, _on_meta, leaves(model(*copies))))


def _on_meta(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty(tensor.shape, dtype=tensor.dtype, device="meta")
