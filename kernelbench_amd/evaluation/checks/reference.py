"""The task's own model, in the judge's process."""

import copy
import hashlib
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes

from ...failures import Cause, Failure
from ...runtime.tensors.global_state import DTYPES, seed_everything
from ...runtime.tensors.nested import leaves, map_leaves, output_tensors, tensors_in
from ...runtime.tensors.number_types import WIDE_FLOATS, is_quantised
from ...runtime.tensors.operators import Observer
from ...runtime.tensors.variation import MOMENTS, NEUTRAL, Variation, constant_keys
from ...tasks.loading import MODULE_NAME, blaming_the_task, is_out_of_memory, load_task
from ...tasks.sizing.sizes import Size
from ...tasks.sizing.trace import on_meta
from ...tasks.task import Task
from .distributions import OWN, WidenedDraws
from .own_seeds import overruling_seeds
from .random_source import RandomSource
from .traits import Traits

# For each submodule, its buffers and its plain tensor attributes.
State = list[tuple[dict[str, torch.Tensor], dict[str, torch.Tensor]]]


def derived_seed(seed: int, *purpose: object) -> int:
    """The submission is told some derived seeds. Hashing keeps them from revealing the others."""
    return int.from_bytes(hashlib.sha256(repr((seed, purpose)).encode()).digest()[:7])


@dataclass(frozen=True)
class Draw:
    """A recipe for one set of inputs, so that they need not be kept."""

    distribution: str
    input_seed: int
    call_seed: int
    """For a forward that draws random numbers. Both sides get it."""
    is_nudged: bool = False


class OutsideDomain(Exception):
    """The task is not defined on inputs that are not its own, which is no fault of anyone's."""


class Reference:
    def __init__(
        self,
        task: Task,
        size: Size,
        device: str,
        seed: int,
        precision: str = "fp32",
        variation: Variation | None = None,
    ) -> None:
        self.device = device
        self.dtype = cast_type(task, size, precision)
        self.traits = Traits()
        """The task's health has them. Without them, it is taken for a plain float32 function."""
        self.weight_seed = derived_seed(seed, "weights")
        self.float64_did_not_fit = False
        """Of the latest `run_in_float64` or `run_observed`."""
        self._task = task
        self._overrides = size.overrides
        self._seed = seed
        with blaming_the_task(task):
            seed_everything(self.weight_seed)
            self._module = load_task(task, size.overrides)
            # As in KernelBench, each side builds its model on the CPU straight after this seed.
            seed_everything(self.weight_seed)
            self.init_arguments = list(self._module.get_init_inputs())
            _require_plain_data(self.init_arguments)
            seed_everything(self.weight_seed)
            self.model: torch.nn.Module = self._module.Model(*copy.deepcopy(self.init_arguments))
        self.last_weight_seed = torch.initial_seed()
        """Another, if the constructor has set its own."""
        self.has_unordered_rows = getattr(self._module, "UNORDERED_ROWS", False) is True
        self._constant_keys = constant_keys(self.model)
        if variation:
            variation.apply_to(self.model)

    @contextmanager
    def on_device(self) -> Iterator[None]:
        """Building is slow and needs no card, so the model is on one only under its lock."""
        try:
            with blaming_the_task(self._task):
                self.model.to(self.device, self.dtype)
            yield
        finally:
            del self.model

    def inputs(self, draw: Draw, source: TorchFunctionMode | None = None) -> list[Any]:
        """`source` takes the place of the draw's distribution."""

        def prepared(tensor: torch.Tensor) -> torch.Tensor:
            # A clone keeps a transposed layout, and closes the gaps of a slice or a broadcast.
            tensor = tensor.detach().to(
                self.device, self.dtype if tensor.is_floating_point() else None
            )
            is_whole = tensor.is_contiguous() and tensor.nbytes == tensor.untyped_storage().nbytes()
            return tensor if is_whole else tensor.clone()

        seed_everything(draw.input_seed)
        recipe = (draw.distribution, draw.input_seed, draw.is_nudged, self.traits.kept_draws)
        source, module = source or RandomSource(*recipe), self._module
        seeds = overruling_seeds(draw.input_seed, vars(module), self.device)
        with blaming_the_task(self._task), torch.device(self.device), source:
            with seeds:
                if self.traits.draws_at_import:
                    module = load_task(self._task, self._overrides)
                drawn = list(module.get_inputs())
            if self.traits.written_inputs:
                # The task may keep the tensor that it hands out, or hand one out twice.
                drawn = _cloned_at(drawn, self.traits.written_inputs)
            return list(map_leaves(torch.Tensor, prepared, drawn))

    def forward(self, inputs: list[Any]) -> Any:
        """The bare call, for timing. The caller has set the seed and turned gradients off."""
        return self.with_written(self.model(*inputs), inputs)

    def with_written(self, result: Any, inputs: list[Any]) -> Any:
        """The inputs that the task writes to are outputs too."""
        if not self.traits.written_inputs:
            return result
        tensors = tensors_in(inputs)
        return result, [tensors[number] for number in self.traits.written_inputs]

    def outputs_of(self, result: Any) -> list[torch.Tensor]:
        if not (outputs := output_tensors(result, self.device)):
            reason = "the task's forward returns no tensor, and writes to none of its inputs"
            raise Failure(Cause.BROKEN_TASK, reason)
        return [tensor.detach().contiguous() for tensor in outputs]

    def run(self, inputs: list[Any], draw: Draw) -> list[torch.Tensor]:
        with self.running(draw):
            return self.outputs_of(self.forward(inputs))

    @contextmanager
    def running(self, draw: Draw) -> Iterator[None]:
        seed_everything(draw.call_seed)
        with blaming_the_task(self._task), torch.no_grad():
            yield

    @contextmanager
    def domain_of(self, draw: Draw) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            if draw.distribution == OWN or failure.cause is not Cause.BROKEN_TASK:
                raise
            raise OutsideDomain from failure

    def run_in_float64(self, draw: Draw) -> list[torch.Tensor] | None:
        """On a copy of the model. None if the task cannot run so, or does not fit."""
        self.float64_did_not_fit = False
        default_dtype = torch.get_default_dtype()
        inputs = map_leaves(torch.Tensor, _widened, self.inputs(draw))
        try:
            model = copy.deepcopy(self.model).double()
            for module in model.modules():
                vars(module).update({n: _widened(t) for n, t in _attributes(module).items()})
            torch.set_default_dtype(torch.float64)
            with self.running(draw), WidenedDraws():
                return self.outputs_of(self.with_written(model(*inputs), inputs))
        except (Failure, RuntimeError, TypeError) as error:
            is_refused = isinstance(error, Failure) and error.cause is Cause.OUT_OF_MEMORY
            self.float64_did_not_fit = is_refused or is_out_of_memory(error)
            return None
        finally:
            torch.set_default_dtype(default_dtype)
            if self.device == "cuda":
                torch.cuda.empty_cache()  # The submission may need that room.

    def run_observed(self, draw: Draw, observer: Observer) -> list[torch.Tensor] | None:
        """With attention as its parts. None if the task cannot run so, or does not fit."""
        self.float64_did_not_fit = False
        try:
            inputs = self.inputs(draw)
            with sdpa_kernel(SDPBackend.MATH), observer:
                return self.run(inputs, draw)
        except Failure as failure:
            self.float64_did_not_fit = failure.cause is Cause.OUT_OF_MEMORY
            return None
        finally:
            # This may follow every timed call, and the next one should not wait for new memory.
            if self.device == "cuda" and _holds_much_of_the_card():
                torch.cuda.empty_cache()

    def state(self) -> State:
        """What a forward may change: running statistics, or a recurrent network's hidden state."""
        return [
            _cloned((dict(module.named_buffers(recurse=False)), _attributes(module)))
            for module in self.model.modules()
        ]

    def restore(self, state: State) -> None:
        for module, saved in zip(self.model.modules(), state, strict=True):
            buffers, attributes = _cloned(saved)
            module._buffers.update(buffers)
            vars(module).update(attributes)

    @contextmanager
    def rewound(self, state: State) -> Iterator[None]:
        state_now = self.state()
        self.restore(state)
        try:
            yield
        finally:
            self.restore(state_now)

    def variations(self) -> list[Variation]:
        """The ways to vary the parameters that start as constants, the most searching first."""
        # A submission may take a constant from its arguments, and keep it as a number.
        reals = [leaf for leaf in leaves(self.init_arguments) if type(leaf) is float]
        keys = self._constant_keys
        neutral = frozenset((v, n) for v, n in keys if v in NEUTRAL and (n > 1 or v not in reals))
        choices = dict.fromkeys((keys, neutral))
        seed = derived_seed(self._seed, "variation")
        return [Variation(seed, chosen, moment) for chosen in choices for moment in MOMENTS]

    def parameters(self) -> list[torch.Tensor]:
        return [parameter.detach() for parameter in self.model.parameters()]


def cast_type(task: Task, size: Size, precision: str) -> torch.dtype | None:
    """What the setting `precision` casts to. It leaves a quantised task as it is."""
    if DTYPES[precision] is None:
        return None
    # A mode that the caller builds its model under is not meant for this one.
    with blaming_the_task(task), _disable_current_modes():
        model, inputs = on_meta(task, size.overrides)
    tensors = tensors_in([inputs, model.state_dict()])
    return None if is_quantised(tensor.dtype for tensor in tensors) else DTYPES[precision]


def versions(inputs: list[Any]) -> list[int]:
    """These change when an operator writes to an input in place."""
    return [tensor._version for tensor in tensors_in(inputs)]


def _holds_much_of_the_card() -> bool:
    return torch.cuda.memory_reserved() > torch.cuda.mem_get_info()[0] // 2


def _require_plain_data(arguments: list[Any]) -> None:
    for leaf in leaves(arguments):
        if getattr(leaf, "__module__", None) == MODULE_NAME:
            raise Failure(
                Cause.BROKEN_TASK,
                "get_init_inputs returns an object whose class or code is the task's own, and a "
                "submission never sees the task's code. Return numbers, strings, lists or tensors.",
            )


def _attributes(module: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {name: value for name, value in vars(module).items() if isinstance(value, torch.Tensor)}


def _cloned(tensors: Any) -> Any:
    return map_leaves(torch.Tensor, torch.clone, tensors)


def _cloned_at(inputs: list[Any], numbers: list[int]) -> Any:
    counter = itertools.count()
    return map_leaves(torch.Tensor, lambda t: t.clone() if next(counter) in numbers else t, inputs)


def _widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.double() if tensor.dtype in WIDE_FLOATS else tensor
