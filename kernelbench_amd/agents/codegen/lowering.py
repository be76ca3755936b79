"""A traced graph as values, and which of its nodes Python has to see."""

import operator
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import torch
from torch import fx

from .indexing import ONE, Length, Unfusable, term
from .lowerings.convolutions import CONVOLUTIONS
from .lowerings.elementwise import EXACT, FORMULAS
from .lowerings.norms import Updating
from .operator_table import CTYPES, OPERATORS, apply, typed
from .tracer import Effects, storages_of
from .tracing import Traced, extents_of, operator_name
from .values import Argument, Number, Value, formula
from .vendor import stays_in_pytorch

Lowered = Value | tuple[Value, ...]


class Lowering:
    def __init__(self, traced: Traced, products: str) -> None:
        self._traced, self._products = traced, products
        self.values: dict[fx.Node, Lowered] = {}
        """How a kernel would compute each node. The others stay in PyTorch."""
        self.updates: dict[fx.Node, dict[Value, Argument]] = {}
        """The values that a node writes over existing tensors."""
        self.makers: dict[Value, fx.Node] = {}
        """The node for which each value was made."""
        self._current: dict[fx.Node, Lowered] = {}
        """What later nodes take for each. It differs once something may have changed the node."""
        self._reads: dict[fx.Node, set[int]] = {}
        self._arguments: set[fx.Node] = set()
        self._on_device: set[fx.Node] = set()
        self._functional: set[fx.Node] = set()
        self._passed: set[fx.Node] = set()
        for node in traced.graph.nodes:
            self._take(node)
            self._claim(node)
            self._passed.add(node)
        self.stored: set[fx.Node] = set()
        """The nodes that a kernel has to write, because Python reads them."""
        self.in_python: set[fx.Node] = set()
        self._divide()

    def _take(self, node: fx.Node) -> None:
        if self._is_on_device(node):
            self._on_device.add(node)
        written = self._traced.effects[node].written
        if written and self._can_hide_change(node):
            self._functional.add(node)
        elif written:
            self._cut_off(written)
            self._try_update(node)
            return
        with suppress(Unfusable):
            self._lower(node)
        if node not in self.values and written:
            self._cut_off(written)

    def _claim(self, node: fx.Node) -> None:
        result = self.values.get(node, ())
        pending = [
            *(result if isinstance(result, tuple) else [result]),
            *self.updates.get(node, ()),
        ]
        while pending:
            if (value := pending.pop()) not in self.makers:
                self.makers[value] = node
                pending += value.operands

    def _lower(self, node: fx.Node) -> None:
        traced, name = self._traced, operator_name(node)
        if self._stays_in_pytorch(node):
            self._take_out_bias(node)
            return
        result, computes = self._applied(node), traced.effects[node].computes
        updates = result.updates if isinstance(result, Updating) else {}
        result = result.result if isinstance(result, Updating) else result
        if not all(isinstance(old, Argument) for old in updates):
            raise Unfusable
        if isinstance(result, tuple):
            parts = zip(result, zip(*traced.values[node], strict=True), strict=True)
            value: Lowered = tuple(typed(name, *part, computes) for part in parts)
        else:
            value = typed(name, result, traced.values[node], computes)
        if updates:
            self._cut_off(storages_of([traced.example(n) for n in node.all_input_nodes[1:3]]))
            self._write_over(node, updates)
        self.values[node] = self._current[node] = value
        self._reads[node] = storages_of(traced.example(node)).union(
            *(self._reads.get(n, storages_of(traced.example(n))) for n in node.all_input_nodes)
        )

    def _stays_in_pytorch(self, node: fx.Node) -> bool:
        arguments, named = fx.node.map_arg((node.args, node.kwargs), self._traced.example)
        return stays_in_pytorch(operator_name(node), arguments, named, self._products)

    def _applied(self, node: fx.Node) -> object:
        name, first = operator_name(node), node.args[0] if node.args else None
        whole = self._current.get(first) if isinstance(first, fx.Node) else None
        if node.target is operator.getitem and isinstance(whole, tuple):
            return whole[node.args[1]]  # type: ignore[index]
        is_known = name in OPERATORS or name in ("and", "or", "invert")
        if not is_known or not self._stays_on_device(node):
            raise Unfusable
        arguments = node.args[: 1 if node.target is getattr or name in ("to", "type_as") else None]
        named = {} if name == "to" else node.kwargs
        arguments, named = fx.node.map_arg((arguments, named), self._operand)
        return apply(name, arguments, dict(named), self._traced.example(node))

    def _operand(self, node: fx.Node) -> Any:
        if node in self._current:
            return self._current[node]
        examples = self._traced.values[node]
        if isinstance(examples[0], tuple | list):
            return [None] * len(examples[0])  # A shape that follows the size shows only its length.
        if isinstance(examples[0], int | float):
            is_whole = all(type(example) is int for example in examples)
            length = term(Length(tuple(examples), "int64_t({0})", (node,))) if is_whole else None
            self._current[node] = Number((), (), node, length)
        elif (
            getattr(examples[0], "dtype", None) in CTYPES and len({x.dim() for x in examples}) == 1
        ):
            shape = tuple(
                ONE if set(extent) == {1} else term(Length(extent, f"{{0}}.size({dim})", (node,)))
                for dim, extent in enumerate(extents_of(examples))
            )
            self._current[node] = Argument(shape, (), node, ctype=CTYPES[examples[0].dtype])
        else:
            raise Unfusable
        self._arguments.add(node)
        return self._current[node]

    def _is_on_device(self, node: fx.Node) -> bool:
        example = self._traced.example(node)
        if node.op == "get_attr":
            owner, _, name = str(node.target).rpartition(".")
            module = self._traced.model.get_submodule(owner)
            return name in module._parameters or name in module._buffers
        if (
            node.target == "cpu"
            or "cpu" in node.args
            or isinstance(example, int | float | torch.Size)
        ):
            return False
        return node.op == "placeholder" or any(n in self._on_device for n in node.all_input_nodes)

    def _stays_on_device(self, node: fx.Node) -> bool:
        """Beside tensors on the device, PyTorch takes one on the host only if it is a scalar."""
        examples = {n: self._traced.example(n) for n in node.all_input_nodes}
        tensors = [n for n, example in examples.items() if isinstance(example, torch.Tensor)]
        on_host = [n for n in tensors if n not in self._on_device]
        is_moved = operator_name(node) in ("to", "type_as") and node.args[0] in on_host
        is_mixed = is_moved or any(examples[n].dim() for n in on_host)
        return node in self._on_device and len(on_host) < len(tensors) and not is_mixed

    def _can_hide_change(self, node: fx.Node) -> bool:
        """Whether nothing could see that an operator's first operand was left as it was."""
        written, example = self._traced.effects[node].written, self._traced.example
        if "out" in node.kwargs or example(node) is not fx.node.map_arg(node.args[0], example):
            return False
        aliases = [n for n in self._passed if storages_of(example(n)) & written]
        later = {user for alias in aliases for user in alias.users} - self._passed - {node}
        return not later and all(alias.op.startswith("call") for alias in aliases)

    def _cut_off(self, written: set[int]) -> None:
        """What has been lowered from these storages has to be computed before they change."""
        for node, reads in list(self._reads.items()):
            if reads & written:
                del self._current[node], self._reads[node]

    def _try_update(self, node: fx.Node) -> None:
        name, target = operator_name(node), self._traced.example(node)
        if (name in EXACT or name in FORMULAS) and isinstance(node.args[0], fx.Node):
            others = [self._traced.example(n) for n in node.all_input_nodes[1:]]
            is_dense = target.is_contiguous() and not target.storage_offset()
            if (
                is_dense
                and not storages_of(others) & storages_of(target)
                and "out" not in node.kwargs
            ):
                with suppress(Unfusable):
                    new = typed(name, self._applied(node), self._traced.values[node], True)
                    self._write_over(node, {self._operand(node.args[0]): new})
                    node.replace_all_uses_with(node.args[0])

    def _write_over(self, node: fx.Node, updates: dict[Value, Value]) -> None:
        self.updates[node] = {
            formula("{0}", new, ctype=old.ctype): old
            for old, new in updates.items()
            if isinstance(old, Argument)
        }

    def _take_out_bias(self, node: fx.Node) -> None:
        """On a card, PyTorch adds a convolution's bias in a pass of its own over the output."""
        traced = self._traced
        if operator_name(node) not in CONVOLUTIONS or not any(node.args[2:3]):
            return
        x, weight, bias = fx.node.map_arg(node.args[:3], traced.example)
        users = [
            u for u in node.users if operator_name(u) in OPERATORS and traced.effects[u].computes
        ]
        users = [user for user in users if not self._stays_in_pytorch(user)]
        if not users or x.dim() != weight.dim() or bias.dtype not in CTYPES:
            return
        with traced.graph.inserting_after(node):
            biased = traced.graph.call_method("channel_bias", (node, node.args[2]))
        node.replace_all_uses_with(biased, lambda user: user is not biased)
        node.update_arg(2, None)
        traced.values[biased], traced.effects[biased] = traced.values[node], Effects(computes=True)
        traced.values[node] = list(map(torch.empty_like, traced.values[node]))

    def _divide(self) -> None:
        needed = set(self._arguments)
        for node in reversed(self._traced.graph.nodes):
            if node in self.values and node in needed and self._is_worth_a_kernel(node):
                self.stored.add(node)
            elif node in needed or (node not in self.values and node not in self.updates):
                self.in_python.add(node)
                needed.update(node.all_input_nodes)

    def _is_worth_a_kernel(self, node: fx.Node) -> bool:
        """A view has to share its operand's memory, and PyTorch copies as fast as a kernel."""
        example = self._traced.example
        is_shared = storages_of(example(node)) & storages_of(
            list(map(example, node.all_input_nodes))
        )
        is_part = node.target is operator.getitem
        is_view = is_shared and not is_part and node not in self._functional
        return not is_view and any(self._work_in(node))

    def _work_in(self, node: fx.Node) -> Iterator[bool]:
        yield self._traced.effects[node].computes
        for source in node.all_input_nodes:
            if source in self.values and source not in self._arguments:
                yield from self._work_in(source)
