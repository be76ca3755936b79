"""Records a model's forward as a torch.fx graph, while it runs on tensors that hold no data."""

import inspect
import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from unittest import mock

import torch
from torch import fx, nn

from ...runtime.tensors.nested import tensors_in
from ...runtime.tensors.operators import Observer, computes, written_by
from ...tasks.sizing.trace import meta_tensors
from .multihead import as_operators, is_plain_attention

# The forward of these modules is a function or two, which the trace may as well see.
_OPEN_FILES = (
    *("activation", "batchnorm", "conv", "distance", "dropout", "flatten", "instancenorm"),
    *("linear", "loss", "normalization", "padding", "pooling"),
)
# With no traced tensor among its arguments, torch.fx would make a constant of the result.
_FACTORIES = (
    *("arange", "empty", "eye", "full", "linspace", "ones"),
    *("rand", "randint", "randn", "tensor", "zeros"),
)


class Untraceable(Exception):
    """Says why, in a few words."""


@dataclass
class Effects:
    """What the gate would see a node do."""

    computes: bool = False
    draws: bool = False
    written: set[int] = field(default_factory=set)
    """The storages of the operands that it changes."""


def storages_of(value: object) -> set[int]:
    return {tensor.untyped_storage()._cdata for tensor in tensors_in(value)}


class _Watcher(Observer):
    def __init__(self, operands: set[int]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._operands = operands
        self.effects = Effects()

    def run(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if torch.Tag.inplace_view in func.tags and storages_of(args[0]) & self._operands:
            raise Untraceable("it changes a tensor's shape in place")
        self.effects.computes |= computes(func)
        self.effects.draws |= torch.Tag.nondeterministic_seeded in func.tags
        self.effects.written |= storages_of(written_by(func, args, kwargs)) & self._operands
        return func(*args, **kwargs)


class _TracedValue(fx.Proxy):
    tracer: "Tracer"

    def __getattr__(self, name: str) -> Any:
        example = self.tracer.examples.get(self.node)
        if isinstance(example, torch.Tensor) and name in ("dim", "ndim", "dtype"):
            return getattr(example, name)
        if isinstance(example, tuple) and name in ("values", "indices"):
            return self[("values", "indices").index(name)]  # type: ignore[index]
        if example is None or name.startswith("__") or callable(getattr(example, name, len)):
            return super().__getattr__(name)
        return self.tracer.create_proxy("call_function", getattr, (self, name), {})

    def __len__(self) -> int:
        if not isinstance(example := self.tracer.examples[self.node], tuple | list):
            raise Untraceable("it loops over a tensor")
        return len(example)

    def _in_place(self, other: object, name: str) -> Any:
        if isinstance(self.tracer.examples[self.node], torch.Tensor):
            return getattr(self, f"{name}_")(other)
        return getattr(operator, "truediv" if name == "div" else name)(self, other)

    def __iadd__(self, other: object) -> Any:
        return self._in_place(other, "add")

    def __isub__(self, other: object) -> Any:
        return self._in_place(other, "sub")

    def __imul__(self, other: object) -> Any:
        return self._in_place(other, "mul")

    def __itruediv__(self, other: object) -> Any:
        return self._in_place(other, "div")

    def __setitem__(self, key: object, value: object) -> None:
        self.tracer.create_proxy("call_function", operator.setitem, (self, key, value), {})


def _length(sized: Any) -> Any:
    """Python's own `len` has to give a number, which would hold at one size only."""
    is_tensor = isinstance(sized, _TracedValue) and torch.is_tensor(
        sized.tracer.examples[sized.node]
    )
    return sized.size(0) if is_tensor else len(sized)


class Tracer(fx.Tracer):
    """`varying` names the numbers that follow the size, which are read when the model runs."""

    proxy_buffer_attributes = True

    def __init__(self, inputs: Sequence[Any], varying: Sequence[str], may_branch: bool) -> None:
        super().__init__()
        self.examples: dict[fx.Node, Any] = {}
        self.effects: dict[fx.Node, Effects] = {}
        self._inputs, self._varying = inputs, varying
        self._may_branch = [may_branch]
        self._attributes: list[tuple[str, nn.Module, dict[str, Any], dict[str, Any]]] = []
        self._thread = threading.get_ident()
        self._is_running = False

    def trace(self, root: Any, concrete_args: Any = None) -> fx.Graph:
        self._state = {**dict(root.named_parameters()), **dict(root.named_buffers())}
        with ExitStack() as stack:
            for name in _FACTORIES:
                recording = partial(self._made, getattr(torch, name))
                stack.enter_context(mock.patch.object(torch, name, recording))
            stack.enter_context(mock.patch.dict(type(root).forward.__globals__, len=_length))
            stack.callback(self._restore_attributes)
            return super().trace(root, concrete_args)

    def proxy(self, node: fx.Node) -> fx.Proxy:
        return _TracedValue(node, self)

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        is_open = type(module).__module__ in (f"torch.nn.modules.{file}" for file in _OPEN_FILES)
        # A batch norm with no momentum reads its count of batches back.
        is_open = is_open and getattr(module, "momentum", 0) is not None
        is_open = is_open and not isinstance(module, nn.MultiheadAttention)
        return not is_open and super().is_leaf_module(module, name)

    def call_module(self, m: Any, forward: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if self._is_running:
            return forward(*args, **kwargs)
        if is_plain_attention(m, *args, **kwargs):
            return as_operators(m, *args, **kwargs)
        # Where torch's own modules branch on a shape, they only check it.
        self._may_branch.append(self._may_branch[0] or type(m).__module__.startswith("torch.nn."))
        try:
            return super().call_module(m, forward, args, kwargs)
        finally:
            self._may_branch.pop()

    def getattr(self, attr: str, attr_val: Any, parameter_proxy_cache: Any) -> Any:
        if self._is_running:
            return attr_val
        return super().getattr(attr, attr_val, parameter_proxy_cache)

    def iter(self, obj: Any) -> Iterator[fx.Proxy]:
        return (obj[n] for n in range(len(obj)))

    def to_bool(self, obj: fx.Proxy) -> bool:
        if not self._follows_from_shapes(obj.node):
            raise Untraceable("it branches on a value")
        if not self._may_branch[-1]:
            raise Untraceable("it branches on a shape, and its shapes vary")
        return bool(self.examples[obj.node])

    def _follows_from_shapes(self, node: fx.Node) -> bool:
        if node.op == "placeholder" or tensors_in(self.examples[node]):
            return False
        asks_for_shape = node.target in ("size", "numel") or node.args[1:] == ("shape",)
        return asks_for_shape or all(map(self._follows_from_shapes, node.all_input_nodes))

    def create_args_for_root(self, root_fn: Any, is_module: bool, concrete_args: Any = None) -> Any:
        parameters = list(inspect.signature(root_fn).parameters.values())[1:]
        if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
            raise Untraceable("its forward takes any number of arguments")
        self._inputs = [*self._inputs, *(p.default for p in parameters[len(self._inputs) :])]
        function, (root, *proxies) = super().create_args_for_root(root_fn, is_module, concrete_args)
        given = zip(proxies, self._inputs, strict=True)
        self._hide_attributes()
        return function, [root, *(v if v is None or isinstance(v, bool) else p for p, v in given)]

    def _hide_attributes(self) -> None:
        for owner, module in self.root.named_modules():
            before = dict(vars(module))
            for name, value in before.items():
                path = f"{owner}.{name}".lstrip(".")
                if path in self._varying or isinstance(value, torch.Tensor):
                    self._state[path] = value
                    vars(module)[name] = self.create_proxy("get_attr", path, (), {})
            self._attributes.append((owner, module, before, dict(vars(module))))

    def _restore_attributes(self) -> None:
        for _, module, before, _ in self._attributes:
            vars(module).clear()
            vars(module).update(before)

    def _record_assignments(self) -> None:
        for owner, module, _, hidden in self._attributes:
            for name, value in vars(module).items():
                if name in hidden and value is hidden[name]:
                    continue
                if not isinstance(value, fx.Proxy):
                    raise Untraceable(f"its forward changes self.{name}, which is no tensor")
                target = self.graph.create_node("get_attr", owner)
                node = self.graph.call_function(setattr, (target, name, value.node))
                self.examples |= dict.fromkeys((target, node))
                self.effects |= {target: Effects(), node: Effects()}

    def _made(self, factory: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if self._is_running or threading.get_ident() != self._thread:
            return factory(*args, **kwargs)
        return self.create_proxy("call_function", factory, args, kwargs)

    def create_proxy(self, kind: str, target: Any, args: Any, *more: Any, **named: Any) -> fx.Proxy:
        proxy = super().create_proxy(kind, target, args, *more, **named)
        changed, result = args[0] if args else None, self.examples[proxy.node]
        if isinstance(changed, _TracedValue) and changed.node.op.startswith("call"):
            is_in_place = self.effects[proxy.node].written and result is self.examples[changed.node]
            # Whoever reads that variable from now on reads this node's result.
            changed.node = proxy.node if is_in_place else changed.node
        return proxy

    def create_node(self, kind: str, target: Any, *rest: Any, **named: Any) -> fx.Node:
        if kind == "output":
            self._record_assignments()
        node = super().create_node(kind, target, *rest, **named)
        watcher = _Watcher(storages_of([self.examples[n] for n in node.all_input_nodes]))
        self._is_running = True
        try:
            with meta_tensors(), watcher:
                self.examples[node] = self._result_of(node)
        finally:
            self._is_running = False
        self.effects[node] = watcher.effects
        return node

    def _result_of(self, node: fx.Node) -> Any:
        if node.op == "placeholder":
            return self._inputs[sum(n.op == "placeholder" for n in self.examples)]
        if node.op == "get_attr":
            if node.target not in self._state:
                raise Untraceable("its forward uses a tensor that is no part of the model")
            return self._state[node.target]
        if node.op == "output":
            return None
        args, kwargs = fx.node.map_arg((node.args, node.kwargs), self.examples.__getitem__)
        if node.op == "call_method":
            return getattr(args[0], str(node.target))(*args[1:], **kwargs)
        if not isinstance(node.target, str):
            return node.target(*args, **kwargs)
        module = self.root.get_submodule(node.target)
        with ExitStack() as stack:
            for _, inner, real, _ in self._attributes:
                if inner in module.modules():
                    stack.enter_context(mock.patch.dict(vars(inner), real))
            return module(*args, **kwargs)
