"""Which of a graph's tensors are on the card, and which share memory. A trace has no devices."""

from collections.abc import Collection

import torch
from torch import fx

from .tracer import storages_of
from .tracing import Traced, operator_name


class Placement:
    def __init__(self, traced: Traced) -> None:
        self._traced = traced
        self.storages = {node: storages_of(traced.example(node)) for node in traced.graph.nodes}
        self._order = {node: n for n, node in enumerate(traced.graph.nodes)}
        self.on_device: set[fx.Node] = set()
        for node in traced.graph.nodes:
            if self._is_on_device(node):
                self.on_device.add(node)

    def _is_on_device(self, node: fx.Node) -> bool:
        if node.op == "get_attr":
            owner, _, name = str(node.target).rpartition(".")
            module = self._traced.model.get_submodule(owner)
            return name in module._parameters or name in module._buffers
        is_number = isinstance(self._traced.example(node), int | float | torch.Size)
        if is_number or node.target == "cpu":
            return False
        return node.op == "placeholder" or not self.on_device.isdisjoint(node.all_input_nodes)

    def stays_on_device(self, node: fx.Node) -> bool:
        """Beside tensors on the device, PyTorch takes one on the host only if it is a scalar."""
        tensors = [n for n in node.all_input_nodes if torch.is_tensor(self._traced.example(n))]
        on_host = [n for n in tensors if n not in self.on_device]
        is_moved = operator_name(node) in ("to", "type_as") and node.args[0] in on_host
        is_mixed = is_moved or any(self._traced.example(n).dim() for n in on_host)
        return node in self.on_device and len(on_host) < len(tensors) and not is_mixed

    def shares_memory(self, node: fx.Node, others: Collection[fx.Node]) -> bool:
        return any(self.storages[node] & self.storages[other] for other in others)

    def changes_first_operand(self, node: fx.Node) -> bool:
        first = node.args[0] if node.args and "out" not in node.kwargs else None
        example = self._traced.example
        return isinstance(first, fx.Node) and example(first) is example(node)

    def can_hide_change(self, node: fx.Node) -> bool:
        """Whether nothing could see that an operator's first operand was left as it was."""
        place = self._order[node]
        earlier = [n for n, order in self._order.items() if order < place]
        aliases = [n for n in earlier if self.shares_memory(node, [n])]
        return all(
            alias.op.startswith("call") and all(self._order[user] <= place for user in alias.users)
            for alias in aliases
        )

    def can_update(self, node: fx.Node) -> bool:
        """Whether a kernel could write each element of the first operand as it reads it."""
        target = self._traced.example(node)
        is_dense = target.is_contiguous() and not target.storage_offset()
        return is_dense and not self.shares_memory(node, node.all_input_nodes[1:])
