"""Makes a package's submission an operator of `torch.library`, and a module that calls it."""

import itertools
import json
import types
import warnings
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch

from .output_shapes import OutputShapes, flattened
from .packaged_submission import NO_CARD, PackagedSubmission


class CustomOperator:
    """An operator takes only tensors and numbers, so it finds a module by that module's number."""

    def __init__(self, name: str, folder: Path, reference: types.ModuleType) -> None:
        self._name = name
        self._reference = reference
        self._facts = facts = json.loads((folder / "operator.json").read_text("utf-8"))
        self._submission = submission = PackagedSubmission(folder, facts["entry"])
        is_bare = facts["entry"].lower().endswith(".hip")
        self._function = submission.function(reference) if is_bare else None
        self._base = (
            reference.Model if is_bare else submission.model_class(f"{name}_submission", reference)
        )
        self._modules: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._numbers = itertools.count(1)
        self._usual_module: Any = None
        self._usual_shapes = OutputShapes(reference.Model, reference.get_init_inputs(), {})
        self._has_run = False
        # Its launches may name the default stream, which no graph can capture.
        unsafe = getattr(torch.Tag, "cudagraph_unsafe", None)
        self.forward = torch.library.custom_op(
            f"{name}::forward",
            self._run,
            mutates_args=facts["mutates"],
            schema=facts["schema"],
            **({"tags": (unsafe,)} if unsafe else {}),
        )
        self.forward.register_fake(self._shapes)
        self.module_class = self._module_class()

    def _module_class(self) -> Any:
        operator, forward, facts = self, self.forward, self._facts
        names = [each["name"] for each in facts["inputs"]]
        takes_parameters, takes_buffers = facts["takes_parameters"], facts["takes_buffers"]

        class Model(self._base):  # type: ignore[name-defined,misc]
            def __init__(self, *arguments: Any, **named: Any) -> None:
                shapes = OutputShapes(operator._reference.Model, arguments, named)
                with operator._submission.surroundings():
                    super().__init__(*arguments, **named)
                self.requires_grad_(False)  # There is no backward.
                self._init_arguments = (arguments, named)
                operator._enrol(self, shapes)

            def __getstate__(self) -> dict[str, Any]:
                return {**super().__getstate__(), "_output_shapes": None}

            def __setstate__(self, state: dict[str, Any]) -> None:
                super().__setstate__(state)
                operator._enrol(
                    self, OutputShapes(operator._reference.Model, *self._init_arguments)
                )

            def forward(self, *inputs: Any, **named: Any) -> Any:
                arguments = [*inputs, *(named[name] for name in names[len(inputs) :])]
                if takes_parameters:
                    arguments.append(list(self.parameters()))
                if takes_buffers:
                    arguments.append(list(self.buffers()))
                return forward(*arguments, self._number)

        Model.__module__, Model.__qualname__ = self._name, "Model"
        return Model

    def _enrol(self, module: Any, shapes: OutputShapes) -> None:
        module._number, module._output_shapes = next(self._numbers), shapes
        self._modules[module._number] = module

    def _parts(self, arguments: Sequence[Any]) -> tuple[list[Any], list[torch.Tensor], int]:
        """The inputs, the parameters and the module's number, which is 0 if it was left out."""
        facts, count = self._facts, len(self._facts["inputs"])
        numbers = arguments[count + facts["takes_parameters"] + facts["takes_buffers"] :]
        parameters = arguments[count] if facts["takes_parameters"] else []
        return list(arguments[:count]), parameters, numbers[0] if numbers else 0

    def _shapes(self, *arguments: Any) -> Any:
        inputs, _, number = self._parts(arguments)
        self._check_dtypes(inputs)
        shapes = self._modules[number]._output_shapes if number else self._usual_shapes
        return _returned(shapes(inputs))

    def _run(self, *arguments: Any) -> Any:
        inputs, parameters, number = self._parts(arguments)
        device = flattened(inputs)[0].device
        self._check_devices(flattened(arguments), device)
        self._check_dtypes(inputs)
        inputs = list(map(self._as_judged, inputs, self._facts["inputs"]))
        if number and self._facts["has_buffers"] and not self._modules[number].training:
            warnings.warn(f"{self._name} was judged in training mode only.", stacklevel=2)
        # It may build in its first call.
        first_call = nullcontext() if self._has_run else self._submission.surroundings()
        with (
            torch.cuda.device(device),
            first_call,
            _on_default_stream() as callers,
            torch.no_grad(),
        ):
            if self._function:
                outputs = flattened(self._function(*inputs, *parameters))
            else:
                outputs = flattened(self._base.forward(self._module(number, device), *inputs))
            outputs = list(_unshared(outputs, flattened(arguments)))
            for output in outputs if callers else ():
                output.record_stream(callers)
        self._has_run = True
        return _returned(outputs)

    def _module(self, number: int, device: torch.device) -> Any:
        if number:
            return self._modules[number]
        if self._usual_module is None:
            self._usual_module = self.module_class(*self._reference.get_init_inputs())
        return self._usual_module.to(device)

    def _check_devices(self, tensors: list[torch.Tensor], device: torch.device) -> None:
        if not torch.cuda.is_available():
            raise RuntimeError(f"{self._name}: {NO_CARD}")
        if device.type != "cuda" or any(tensor.device != device for tensor in tensors):
            found = " and ".join(sorted({str(tensor.device) for tensor in tensors}))
            raise RuntimeError(
                f"{self._name} needs all tensors on one GPU, and got them on {found}. Call .cuda() "
                "on the module and on its inputs."
            )

    def _check_dtypes(self, inputs: list[Any]) -> None:
        for given, judged in zip(inputs, self._facts["inputs"], strict=True):
            if torch.is_tensor(given) and given.dtype != getattr(torch, judged["dtype"]):
                wanted = f"{judged['name']} as {judged['dtype']}"
                raise TypeError(f"{self._name} takes {wanted}, and got {given.dtype}.")

    def _as_judged(self, given: Any, judged: dict[str, Any]) -> Any:
        if not isinstance(given, torch.Tensor):
            return given
        if list(given.shape) != judged["shape"]:
            warnings.warn(
                f"{self._name} was judged for a {judged['name']} of shape {judged['shape']}, and "
                "this call has another. Compare its output with the reference's first.",
                stacklevel=2,
            )
        return given.contiguous() if judged["is_contiguous"] and not judged["is_written"] else given


@contextmanager
def _on_default_stream() -> Iterator[Any]:
    """That is where it was judged. Gives the caller's stream, if that is another."""
    callers, default = torch.cuda.current_stream(), torch.cuda.default_stream()
    if callers.cuda_stream == default.cuda_stream:
        yield None
        return
    default.wait_stream(callers)
    with torch.cuda.stream(default):
        yield callers
    callers.wait_stream(default)


def _unshared(outputs: list[torch.Tensor], others: list[torch.Tensor]) -> Iterator[torch.Tensor]:
    """The shape function promises contiguous outputs, each in memory of its own."""
    taken = {tensor.untyped_storage().data_ptr() for tensor in others}
    for output in outputs:
        is_shared = output.untyped_storage().data_ptr() in taken or output.storage_offset()
        taken.add(output.untyped_storage().data_ptr())
        yield (
            output.clone(memory_format=torch.contiguous_format)
            if is_shared
            else output.contiguous()
        )


def _returned(outputs: list[torch.Tensor]) -> Any:
    return outputs[0] if len(outputs) == 1 else tuple(outputs)
