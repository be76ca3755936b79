"""A task as a torch.fx graph that holds at every size, with each value's shape at several."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx, nn

from ...errors import ignoring_warnings
from ...runtime.tensors.global_state import DTYPES
from ...runtime.tensors.nested import map_leaves, tensors_in
from ...runtime.tensors.number_types import is_quantised
from ...tasks.loading import declared_shapes, is_shape_of
from ...tasks.sizing.sizes import quick_size, small_size
from ...tasks.sizing.trace import on_meta
from ...tasks.task import Task
from .indexing import Extent
from .tracer import Effects, Tracer, Untraceable

_Built = tuple[nn.Module, list[Any]]
# They change their running statistics in a way that no schema declares.
_UPDATING = ("batch_norm", "instance_norm", "setattr")


@dataclass(frozen=True)
class Traced:
    model: nn.Module
    graph: fx.Graph
    values: dict[fx.Node, list[Any]]
    """At each size, the full one first."""
    effects: dict[fx.Node, Effects]
    training: bool | None
    """The mode that the graph holds in, unless it holds in both."""

    def example(self, node: fx.Node) -> Any:
        return self.values[node][0]


def extents_of(tensors: Sequence[torch.Tensor]) -> tuple[Extent, ...]:
    return tuple(zip(*(tensor.shape for tensor in tensors), strict=True))


def operator_name(node: fx.Node) -> str:
    """Without the mark of working in place. An attribute such as `T` counts as an operator."""
    if node.op not in ("call_function", "call_method"):
        return ""
    name = node.args[1] if node.target is getattr else getattr(node.target, "__name__", node.target)
    return str(name).strip("_")


def trace(task: Task, precision: str) -> Traced:
    small = small_size(task)
    sizes = [{}, *(size.overrides for size in (small, quick_size(task, small)) if size)]
    with torch.no_grad(), ignoring_warnings():
        built = [on_meta(task, overrides) for overrides in sizes]
        built += [on_meta(shaped, {}) for shaped in _other_shapes(task)]
        if len({tuple(x.dim() for x in tensors_in(inputs)) for _, inputs in built}) > 1:
            raise Untraceable("its inputs' number of axes changes with its shape")
        declared = declared_shapes(task)
        try:
            return _traced(
                [_cast(*one, precision) for one in built], not (declared and declared.ranged)
            )
        except Untraceable:
            raise
        except Exception as error:
            said = str(error).strip().partition("\n")[0][:200]
            raise Untraceable(f"torch.fx cannot trace it ({said})") from error


def _traced(built: Sequence[_Built], may_branch: bool) -> Traced:
    varying = _varying_attributes([model for model, _ in built])

    def run(model: nn.Module, inputs: list[Any], training: bool) -> Tracer:
        tracer = Tracer(inputs, varying, may_branch)
        tracer.trace(model.train(training))
        return tracer

    modes = {training: run(*built[0], training) for training in (True, False)}
    # The gate runs a task that draws random numbers in eval mode.
    training = not any(effects.draws for effects in modes[True].effects.values())
    first, runs = modes[training], [run(*one, training) for one in built[1:]]
    if any(str(other.graph) != str(first.graph) for other in runs):
        raise Untraceable("its operators or their arguments change with its size")
    mode = None if str(modes[True].graph) == str(modes[False].graph) else training
    examples = zip(*([r.examples[n] for n in r.graph.nodes] for r in (first, *runs)), strict=True)
    values = dict(zip(first.graph.nodes, map(list, examples), strict=True))
    _erase_unused(first)
    return Traced(built[0][0], first.graph, values, first.effects, mode)


def _erase_unused(tracer: Tracer) -> None:
    for node in reversed(tracer.graph.nodes):
        effects = tracer.effects[node]
        has_effect = effects.draws or effects.written or operator_name(node) in _UPDATING
        is_removable = node.op in ("call_function", "call_method", "get_attr")
        if is_removable and not node.users and not has_effect:
            tracer.graph.erase_node(node)


def _cast(model: nn.Module, inputs: list[Any], precision: str) -> _Built:
    """As the gate does."""
    tensors = tensors_in([inputs, model.state_dict()])
    if (dtype := DTYPES[precision]) is None or is_quantised(tensor.dtype for tensor in tensors):
        return model, inputs
    cast = map_leaves(torch.Tensor, lambda x: x.to(dtype) if x.is_floating_point() else x, inputs)
    return model.to(dtype), list(cast)


def _other_shapes(task: Task) -> Iterator[Task]:
    """Each axis moves alone, so that none is taken for a constant or for another."""
    if not (declared := declared_shapes(task)):
        return
    first = declared.listed[0].constants
    moved = (
        first | {name: size}
        for name, axis in declared.ranged.items()
        for size in set(map(axis.at_most, (first[name] - 1, 2 * first[name] + 1, math.inf))) - {0}
    )
    for constants in [*(shape.constants for shape in declared.listed), *moved]:
        if is_shape_of(declared, shaped := task.with_constants(constants)):
            yield shaped


def _varying_attributes(models: Sequence[nn.Module]) -> list[str]:
    """The numbers that follow the size, which must be read when the model runs."""

    def numbers(model: nn.Module) -> dict[str, object]:
        return {
            f"{path}.{name}".lstrip("."): value
            for path, module in model.named_modules()
            for name, value in vars(module).items()
            if isinstance(value, int | float | tuple | list)
        }

    first, *others = map(numbers, models)
    return [path for path in first if any(str(o.get(path)) != str(first[path]) for o in others)]
