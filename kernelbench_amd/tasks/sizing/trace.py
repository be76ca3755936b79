"""A task's shapes and costs, from a run on the meta device, where tensors hold no data."""

import math
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ...errors import ignoring_warnings
from ...runtime.tensors.autograd_tasks import BACKWARD
from ...runtime.tensors.nested import byte_count, map_leaves, tensors_in
from ...runtime.tensors.operators import Observer, operator_name
from ..loading import Constant, load_task
from ..task import Task
from .crops import Crop, CropFinder
from .source_widths import SourceWidths

_PRODUCTS = {"mm": 0, "bmm": 0, "mv": 0, "dot": 0, "addmm": 1, "baddbmm": 1, "addmv": 1}
_PRODUCTS |= {"_scaled_mm": 0, "_int_mm": 0}
_ALONG_AN_AXIS = ("_softmax", "_log_softmax", "_safe_softmax", "cumsum", "cumprod")
_SHRINKING = (
    *("sum", "mean", "prod", "max", "min", "amax", "amin", "argmax", "argmin", "logsumexp"),
    *("var", "std", "var_mean", "linalg_vector_norm", "mse_loss", "smooth_l1_loss", "huber_loss"),
)
_RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")


@dataclass
class TaskTrace:
    input_shapes: list[list[int]] = field(default_factory=list)
    output_shapes: list[list[int]] = field(default_factory=list)
    input_bytes: int = 0
    output_bytes: int = 0
    parameter_bytes: int = 0
    peak_bytes: int = 0
    """The most that forward's own tensors hold at once."""
    largest_elements: int = 0
    flops: int = 0
    """Two for each multiply-add of a product, and one an element for any other operator."""
    narrow_flops: dict[str, int] = field(default_factory=dict)
    """By their precision, those that a card could do in fewer than 32 bits with no loss."""
    state_keys: list[str] = field(default_factory=list)
    contractions: dict[str, int] = field(default_factory=dict)
    reductions: dict[str, int] = field(default_factory=dict)
    """These two give the length that each use of an operator sums over."""
    uses: list[tuple[str, int]] = field(default_factory=list)
    """Each operator's name, and the elements of its first operand or its result if more."""
    crops: list[Crop] = field(default_factory=list)

    @property
    def moved_bytes(self) -> int:
        return self.input_bytes + self.output_bytes + self.parameter_bytes

    @property
    def elements(self) -> int:
        edges = sum(map(math.prod, self.input_shapes + self.output_shapes))
        return max(edges, self.largest_elements)


def trace_task(task: Task, overrides: Mapping[str, Constant]) -> TaskTrace:
    """Raises what the task raises. If forward needs data, the trace stops where it did."""
    trace = TaskTrace()
    with torch.no_grad(), ignoring_warnings():
        model, inputs = on_meta(task, overrides)
        state = model.state_dict()
        trace.state_keys = list(state)
        trace.parameter_bytes = byte_count(tensors_in(state))
        trace.input_shapes = [list(tensor.shape) for tensor in tensors_in(inputs)]
        trace.input_bytes = byte_count(tensors_in(inputs))
        finder = CropFinder(tensors_in(inputs))
        try:
            with torch.device("meta"), _PlaceholderValues(trace), _Meter(trace, finder):
                outputs = tensors_in(model(*inputs))
        except Exception as error:
            if not needs_data(error):
                raise
            outputs = []
    trace.output_shapes = [list(tensor.shape) for tensor in outputs]
    trace.output_bytes = byte_count(outputs)
    trace.crops = finder.crops()
    return trace


@contextmanager
def meta_tensors() -> Iterator[None]:
    with torch.device("meta"), _PlaceholderValues(TaskTrace()):
        yield


def on_meta(task: Task, overrides: Mapping[str, Constant]) -> tuple[Any, list[Any]]:
    """The model and its inputs."""

    try:
        return without_data(task, overrides)
    except Exception as error:
        if not needs_data(error):
            raise
    with torch.random.fork_rng([]):
        # A length that is drawn is then the same each time.
        torch.default_generator.manual_seed(0)
        module = load_task(task, overrides)
        model, inputs = module.Model(*module.get_init_inputs()), list(module.get_inputs())
    return model.to("meta"), _moved_to_meta(inputs)


def without_data(task: Task, overrides: Mapping[str, Constant]) -> tuple[Any, list[Any]]:
    """As `on_meta`, but it raises where that would make real tensors."""
    with meta_tensors():
        module = load_task(task, overrides)
        model = module.Model(*module.get_init_inputs())
    with torch.device("meta"), _PlaceholderValues(TaskTrace()) as placeholders:
        inputs = list(module.get_inputs())
    if placeholders.has_guessed:
        raise NotImplementedError("the shapes of its inputs may depend on values")
    return model.to("meta"), _moved_to_meta(inputs)


def _moved_to_meta(inputs: list[Any]) -> list[Any]:
    return list(map_leaves(torch.Tensor, lambda tensor: tensor.to("meta"), inputs))


def needs_data(error: Exception) -> bool:
    # torch raises no one type for this.
    return isinstance(error, NotImplementedError) or "meta" in str(error).lower()


class _PlaceholderValues(TorchFunctionMode):
    """Answers what the meta device cannot, or would take seconds over."""

    def __init__(self, trace: TaskTrace) -> None:
        super().__init__()
        self._trace = trace
        self.has_guessed = False

    def __exit__(self, kind: Any, error: Any, frames: Any) -> None:
        super().__exit__(kind, error, frames)  # type: ignore[no-untyped-call]
        if self.has_guessed and isinstance(error, Exception):
            # A made-up length or offset need not fit the shapes, as the real one does.
            raise NotImplementedError("the task needs its tensors' values") from error

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if name in ("item", "tolist", "__float__", "__int__") and args[0].is_meta:
            self.has_guessed = True
            return func(torch.ones_like(args[0], device="cpu"))
        if name in ("cuda", "cpu") and args[0].is_meta:
            return args[0]
        if name in _RECURRENT and len(args) == 9 and isinstance(args[3], bool):
            sequence, states, weights, is_bidirectional = (
                args[0],
                tensors_in(args[1]),
                args[2],
                args[7],
            )
            steps = math.prod(sequence.shape[:-1])
            self._trace.flops += 2 * steps * sum(w.numel() for w in weights if w.dim() == 2)
            width = states[0].shape[-1] * (2 if is_bidirectional else 1)
            return sequence.new_empty(*sequence.shape[:-1], width), *map(torch.empty_like, states)
        return func(*args, **(kwargs or {}))


class _Meter(Observer):
    def __init__(self, trace: TaskTrace, crops: CropFinder) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._crops = crops
        self._trace = trace
        self._uses: Counter[str] = Counter()
        self._live_bytes = 0
        self._widths = SourceWidths()

    def run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        flops_before, name = self._trace.flops, operator_name(func)
        result = super().run(func, args, kwargs)
        self._crops.follow(func, args, result)
        if name in _PRODUCTS or name == "convolution":
            narrow = self._trace.narrow_flops
            if precision := self._widths.precision_of(
                tensors_in(args)[_PRODUCTS.get(name, 0) :][:2]
            ):
                narrow[precision] = narrow.get(precision, 0) + self._trace.flops - flops_before
        else:
            self._widths.follow(func, args, result)
        return result

    def observe(self, name: str, args: Any, result: Any) -> None:
        operands, results = tensors_in(args), tensors_in(result)
        if not results:
            return
        trace, output = self._trace, results[0]
        trace.uses.append((name, max(tensor.numel() for tensor in (*operands[:1], output))))
        self._track_memory([tensor for tensor in results if all(tensor is not o for o in operands)])
        trace.largest_elements = max(trace.largest_elements, output.numel())
        self._uses[name] += 1
        use = f"{name} {self._uses[name]}"
        if name in _PRODUCTS:
            trace.contractions[use] = operands[_PRODUCTS[name]].shape[-1]
            trace.flops += 2 * output.numel() * trace.contractions[use]
        elif name == "convolution":
            image, weight, is_transposed = args[0], args[1], args[6]
            taps = math.prod(weight.shape[1:])
            trace.flops += 2 * taps * (image if is_transposed else output).numel()
            trace.contractions[use] = taps
        elif name == "convolution_backward":
            (gradient, image, weight), is_transposed, wanted = args[:3], args[7], args[10]
            positions = (image if is_transposed else gradient).numel()
            trace.flops += 2 * math.prod(weight.shape[1:]) * positions * sum(wanted[:2])
        elif name == "native_batch_norm":
            # It sums over the batch, which is the axis that has to shrink most.
            trace.flops += output.numel()
            trace.contractions[use] = output.numel() // output.shape[1]
        else:
            trace.flops += trace.uses[-1][1]
            if length := _reduction_length(name, args, output):
                # Backward sums over the batch, as a batch norm does.
                (trace.contractions if self._uses[BACKWARD] else trace.reductions)[use] = length

    def _track_memory(self, created: list[torch.Tensor]) -> None:
        for tensor in created:
            size = byte_count([tensor])
            self._live_bytes += size
            weakref.finalize(tensor.untyped_storage(), self._release, size)
        self._trace.peak_bytes = max(self._trace.peak_bytes, self._live_bytes)

    def _release(self, size: int) -> None:
        self._live_bytes -= size


def _reduction_length(name: str, args: Any, output: torch.Tensor) -> int | None:
    if not args or not isinstance(source := args[0], torch.Tensor) or source.dim() == 0:
        return None
    if name in _ALONG_AN_AXIS:
        return int(source.shape[args[1]])
    if name in _SHRINKING:
        return source.numel() // max(output.numel(), 1)
    if name == "native_layer_norm":
        return int(math.prod(args[1]))
    if name == "native_group_norm":
        return int(source.numel() // (args[3] * args[6]))
    return None
