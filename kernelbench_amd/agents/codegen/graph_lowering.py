"""A traced graph as values, and which of its nodes Python has to see."""

import operator
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from torch import fx

from .indexing import ONE, Length, Unfusable, term
from .lowerings.norms import Updating
from .operator_table import ELEMENTWISE, OPERATORS, apply, typed
from .placement import Placement
from .scalar_types import CTYPES
from .tracing import Traced, extents_of, operator_name
from .values import InputTensor, Number, Value, formula

Lowered = Value | tuple[Value, ...]


class Lowering:
    """`kept` are nodes that stay in PyTorch, though a kernel could compute them."""

    def __init__(self, traced: Traced, kept: Collection[fx.Node]) -> None:
        self._traced, self._placement = traced, Placement(traced)
        self.values: dict[fx.Node, Lowered] = {}
        """How a kernel would compute each node. The others stay in PyTorch."""
        self.updates: dict[fx.Node, dict[Value, InputTensor]] = {}
        """The values that a node writes over existing tensors."""
        self.makers: dict[Value, fx.Node] = {}
        """The node for which each value was made."""
        self.stored: set[fx.Node] = set()
        """The nodes that a kernel has to write, because Python reads them."""
        self.in_python: set[fx.Node] = set()
        self._current: dict[fx.Node, Lowered] = {}
        self._reads: dict[fx.Node, set[int]] = {}
        """The storages that each current value has yet to read."""
        self._arguments: set[fx.Node] = set()
        for node in traced.graph.nodes:
            if node not in kept:
                self._take(node)
                self._claim(node)
        self._divide()

    def _take(self, node: fx.Node) -> None:
        placement, written = self._placement, self._traced.effects[node].written
        is_in_place = bool(written) and placement.changes_first_operand(node)
        with suppress(Unfusable):
            if not written or (is_in_place and placement.can_hide_change(node)):
                self._lower(node)
                return
        self._cut_off(written)
        with suppress(Unfusable):
            if is_in_place and operator_name(node) in ELEMENTWISE and placement.can_update(node):
                changed = node.all_input_nodes[0]
                new = typed(self._traced, node, self._applied(node))
                self._write_over(node, {self._operand(changed): new})
                node.replace_all_uses_with(changed)

    def _lower(self, node: fx.Node) -> None:
        result, storages = self._applied(node), self._placement.storages
        value: Lowered
        if isinstance(result, tuple):
            value = tuple(typed(self._traced, node, part, n) for n, part in enumerate(result))
        elif isinstance(result, Updating):
            value = typed(self._traced, node, result.result)
            self._write_over(node, result.updates)
        else:
            value = typed(self._traced, node, result)
        self.values[node] = self._current[node] = value
        reads = (self._reads.get(source, storages[source]) for source in node.all_input_nodes)
        self._reads[node] = storages[node].union(*reads)

    def _applied(self, node: fx.Node) -> object:
        name = operator_name(node)
        if node.target is operator.getitem:
            whole = self._current.get(node.all_input_nodes[0])
            if isinstance(whole, tuple) and isinstance(part := node.args[1], int):
                return whole[part]
        if name not in OPERATORS or not self._placement.stays_on_device(node):
            raise Unfusable
        # The rest of their arguments name an attribute or a type.
        is_unary = node.target is getattr or name in ("to", "type_as")
        given = (node.args[:1], {}) if is_unary else (node.args, node.kwargs)
        arguments, named = fx.node.map_arg(given, self._operand)
        return apply(name, arguments, dict(named), self._traced.example(node))

    def _operand(self, node: fx.Node) -> Any:
        if node not in self._current:
            example = self._traced.example(node)
            if isinstance(example, tuple | list):
                return [None] * len(example)  # A shape that follows the size shows only its length.
            is_number = isinstance(example, int | float)
            self._current[node] = self._number(node) if is_number else self._argument(node)
            self._arguments.add(node)
        return self._current[node]

    def _number(self, node: fx.Node) -> Number:
        examples = tuple(self._traced.values[node])
        is_whole = all(type(example) is int for example in examples)
        length = term(Length(examples, "int64_t({0})", (node,))) if is_whole else None
        return Number((), (), node, length)

    def _argument(self, node: fx.Node) -> InputTensor:
        examples = self._traced.values[node]
        dtype = getattr(examples[0], "dtype", None)
        if dtype not in CTYPES or len({example.dim() for example in examples}) > 1:
            raise Unfusable
        shape = tuple(
            ONE if set(extent) == {1} else term(Length(extent, f"{{0}}.size({dim})", (node,)))
            for dim, extent in enumerate(extents_of(examples))
        )
        is_on_host = node not in self._placement.on_device
        return InputTensor(shape, (), node, is_on_host, ctype=CTYPES[dtype])

    def _cut_off(self, written: set[int]) -> None:
        """What has been lowered from these storages has to be computed before they change."""
        for node in (
            [node for node, reads in self._reads.items() if reads & written] if written else ()
        ):
            del self._current[node], self._reads[node]

    def _write_over(self, node: fx.Node, updates: dict[Value, Value]) -> None:
        targets = {new: old for old, new in updates.items() if isinstance(old, InputTensor)}
        if len(targets) < len(updates):
            raise Unfusable
        for new, old in targets.items():
            self._cut_off(self._placement.storages[old.node])
            self.updates.setdefault(node, {})[formula("{0}", new, ctype=old.ctype)] = old

    def _claim(self, node: fx.Node) -> None:
        result = self.values.get(node, ())
        pending = list(result) if isinstance(result, tuple) else [result]
        pending += self.updates.get(node, ())
        while pending:
            if (value := pending.pop()) not in self.makers:
                self.makers[value] = node
                pending += value.operands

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
        if self._traced.effects[node].computes or node.target is operator.getitem:
            return True
        return not self._placement.shares_memory(node, node.all_input_nodes) and self._has_work(
            node
        )

    def _has_work(self, node: fx.Node) -> bool:
        pending = [n for n in node.all_input_nodes if n in self.values and n not in self._arguments]
        return self._traced.effects[node].computes or any(map(self._has_work, pending))
