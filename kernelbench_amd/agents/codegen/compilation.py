"""A traced task as kernels, and the steps of the forward that calls them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from torch import fx

from .fusion import Fusion
from .graph_lowering import Lowering
from .interface import Source
from .kernel import FusedKernel
from .layout import Layout, layout_of
from .python_source import ForwardStep, Gathering, KernelCall
from .rewriting import BIAS
from .tracing import Traced, operator_name
from .values import Value
from .vendor import leave_to_pytorch


@dataclass(frozen=True)
class NamedKernel:
    name: str
    layout: Layout
    summary: str


class Compilation:
    """Layers whose kernels have the same `text_of` share one."""

    def __init__(
        self, traced: Traced, products: str, is_plain: bool, text_of: Callable[[NamedKernel], str]
    ) -> None:
        self.traced, self._is_plain, self._text_of = traced, is_plain, text_of
        self._lowering = lowering = Lowering(traced, leave_to_pytorch(traced, products))
        results = {node: lowering.values[node] for node in lowering.stored}
        self._nodes = {value: node for node, value in results.items() if isinstance(value, Value)}
        self._targets = {n: old for some in lowering.updates.values() for n, old in some.items()}
        self._kernels: dict[str, NamedKernel] = {}
        self.does_work = False
        """Whether the gate would find that its kernels replace an operator."""

        parts = [part for value in results.values() if isinstance(value, tuple) for part in value]
        groups = [[value] for value in (*self._nodes, *parts)]
        calls: dict[fx.Node, list[ForwardStep]] = defaultdict(list)
        for kernel in Fusion([*groups, *map(list, lowering.updates.values())]).kernels:
            calls[lowering.makers[kernel.results[0]]].append(self._call(kernel))
        self.kernels = list(self._kernels.values())
        self.steps: list[ForwardStep] = []
        for node in traced.graph.nodes:
            self.steps += [*calls[node], *[node] * (node in lowering.in_python)]
            if isinstance(value := results.get(node), tuple):
                self.steps.append(Gathering(node, value))

    @property
    def kept(self) -> list[fx.Node]:
        """The nodes that PyTorch computes."""
        nodes = (step for step in self.steps if isinstance(step, fx.Node))
        return [node for node in nodes if self.traced.effects[node].computes]

    def _call(self, kernel: FusedKernel) -> KernelCall:
        values = sorted(kernel.visited, key=lambda value: value.order)
        makers = dict.fromkeys(self._lowering.makers[value] for value in values)
        names = [operator_name(node) for node in makers if self.traced.effects[node].computes]
        is_counter = kernel.results[0] in self._targets and kernel.results[0].elements == 1
        self.does_work |= not is_counter and any(name != BIAS for name in names)

        layout = layout_of(kernel, self._targets, self._is_plain)
        named = NamedKernel(f"fused_{len(self._kernels)}", layout, ", ".join(names) or "a copy")
        named = self._kernels.setdefault(self._text_of(NamedKernel("", layout, "")), named)
        operands = [*map(self._source, layout.interface.operands), *layout.interface.numbers]
        made = [self._source(result) for result in kernel.results if result not in self._targets]
        return KernelCall(named.name, operands, made)

    def _source(self, given: Source) -> Source:
        return self._nodes.get(given, given) if isinstance(given, Value) else given
