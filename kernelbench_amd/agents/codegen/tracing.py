"""A task as a torch.fx graph that holds at every size, with each value's shape at several."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx, nn

from ...errors import ignoring_warnings
from ...runtime.tensors.nested import tensors_in
from ...tasks.loading import declared_shapes, is_shape_of
from ...tasks.sizing.sizes import quick_size, small_size
from ...tasks.sizing.trace import meta_tensors, on_meta
from ...tasks.task import Task

Extent = tuple[int, ...]
"""An axis's length at each size that was tried."""
Shape = tuple[Extent, ...]

# Their forward is one function, which the trace may as well see.
_OPEN_MODULES = (
    *(nn.LayerNorm, nn.GroupNorm, nn.RMSNorm, nn.Identity),
    *(nn.AdaptiveAvgPool1d, nn.AdaptiveAvgPool2d, nn.AdaptiveAvgPool3d),
)
_OPEN_FILES = ("torch.nn.modules.activation", "torch.nn.modules.loss")


class Untraceable(Exception):
    """Says why, in a few words."""


@dataclass(frozen=True)
class Traced:
    model: nn.Module
    graph: fx.Graph
    values: dict[fx.Node, list[Any]]
    """At each size, the full one first."""

    def shape(self, node: fx.Node) -> Shape:
        return tuple(zip(*(value.shape for value in self.values[node]), strict=True))

    def example(self, node: fx.Node) -> Any:
        return self.values[node][0]


def trace(task: Task) -> Traced:
    small = small_size(task)
    sizes = [{}, *(size.overrides for size in (small, quick_size(task, small)) if size)]
    with torch.no_grad(), ignoring_warnings():
        built = [on_meta(task, overrides) for overrides in sizes]
        built += [on_meta(shaped, {}) for shaped in _other_shapes(task)]
        if len({tuple(x.dim() for x in tensors_in(inputs)) for _, inputs in built}) > 1:
            raise Untraceable("its inputs' number of axes changes with its shape")
        models = [model for model, _ in built]
        try:
            graphs = [_Tracer(_varying_attributes(models)).trace(model) for model in models]
            if len(set(map(str, graphs))) > 1:
                raise Untraceable("its operators or their arguments change with its size")
            runs = [_values(model, graphs[0], inputs) for model, inputs in built]
        except Untraceable:
            raise
        except Exception as error:
            said = str(error).strip().partition("\n")[0][:200]
            raise Untraceable(f"torch.fx cannot trace it ({said})") from error
    return Traced(models[0], graphs[0], {node: [run[node] for run in runs] for node in runs[0]})


def _other_shapes(task: Task) -> Iterator[Task]:
    """Each axis moves alone, so that none is taken for a constant or for another."""
    if not (declared := declared_shapes(task)):
        return
    first = declared.listed[0].constants
    moved = (
        first | {name: size}
        for name, axis in declared.ranged.items()
        for size in {axis.at_most(first[name] - 1), axis.at_most(2 * first[name] + 1)} - {0}
    )
    for constants in [*(shape.constants for shape in declared.listed), *moved]:
        if is_shape_of(declared, shaped := task.with_constants(constants)):
            yield shaped


def _values(model: nn.Module, graph: fx.Graph, inputs: Sequence[Any]) -> dict[fx.Node, Any]:
    interpreter = fx.Interpreter(model, garbage_collect_values=False, graph=graph)
    with meta_tensors():
        interpreter.run(*inputs)
    return interpreter.env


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


class _Tracer(fx.Tracer):
    proxy_buffer_attributes = True

    def __init__(self, varying: Sequence[str]) -> None:
        super().__init__()
        self._varying = varying
        self._hidden: list[tuple[nn.Module, str, object]] = []

    def trace(self, root: Any, concrete_args: Any = None) -> fx.Graph:
        with self._restoring():
            return super().trace(root, concrete_args)

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        is_open = isinstance(module, _OPEN_MODULES) or type(module).__module__ in _OPEN_FILES
        is_open = is_open and not isinstance(module, nn.MultiheadAttention)
        return not is_open and super().is_leaf_module(module, name)

    def create_args_for_root(self, root_fn: Any, is_module: bool, concrete_args: Any = None) -> Any:
        parameters = inspect.signature(root_fn).parameters.values()
        if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
            raise Untraceable("its forward takes any number of arguments")
        created = super().create_args_for_root(root_fn, is_module, concrete_args)
        for path in self._varying:
            owner, _, name = path.rpartition(".")
            module = self.root.get_submodule(owner)
            if not owner or not self.is_leaf_module(module, owner):
                self._hidden.append((module, name, vars(module)[name]))
                vars(module)[name] = self.create_proxy("get_attr", path, (), {})
        return created

    @contextmanager
    def _restoring(self) -> Iterator[None]:
        try:
            yield
        finally:
            for module, name, value in self._hidden:
                vars(module)[name] = value
