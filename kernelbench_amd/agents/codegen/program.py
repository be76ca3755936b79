"""A traced task as kernels, and the steps of the forward that calls them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from torch import fx

from .fusion import Fusion
from .layout import Layout, layout_of
from .lowering import Lowering
from .python_source import ForwardStep, Gathering, KernelCall
from .signature import Source
from .tracing import Traced, operator_name
from .values import Value

# The gate would not count a kernel that did only this.
_NO_WORK = {"channel_bias"}


@dataclass(frozen=True)
class NamedKernel:
    name: str
    layout: Layout
    summary: str


class Program:
    """Layers whose kernels have the same `text_of` share one."""

    def __init__(
        self, traced: Traced, products: str, is_plain: bool, text_of: Callable[[NamedKernel], str]
    ) -> None:
        lowering = Lowering(traced, products)
        self.kept = [
            n for n in traced.graph.nodes if n in lowering.in_python and traced.effects[n].computes
        ]
        """The nodes that PyTorch computes."""
        results = {node: lowering.values[node] for node in lowering.stored}
        nodes = {value: node for node, value in results.items() if isinstance(value, Value)}
        parts = [part for value in results.values() if isinstance(value, tuple) for part in value]
        targets = {
            new: old for updates in lowering.updates.values() for new, old in updates.items()
        }
        groups = [[value] for value in (*nodes, *parts)] + list(
            map(list, lowering.updates.values())
        )

        def source(given: Source) -> Source:
            return nodes.get(given, given) if isinstance(given, Value) else given

        kernels: dict[str, NamedKernel] = {}
        calls: dict[fx.Node, list[ForwardStep]] = defaultdict(list)
        self.does_work = False
        for kernel in Fusion(groups).kernels:
            makers = dict.fromkeys(
                lowering.makers[v] for v in sorted(kernel.visited, key=lambda v: v.order)
            )
            names = [operator_name(node) for node in makers if traced.effects[node].computes]
            self.does_work |= bool(set(names) - _NO_WORK) and any(
                v.elements > 1 for v in (*kernel.results, *(e.value for e in kernel.loads()))
            )
            layout = layout_of(kernel, targets, is_plain)
            named = kernels.setdefault(
                text_of(NamedKernel("", layout, "")),
                NamedKernel(f"fused_{len(kernels)}", layout, ", ".join(names) or "a copy"),
            )
            operands = [*map(source, layout.signature.operands), *layout.signature.numbers]
            made = [source(result) for result in kernel.results if result not in targets]
            calls[lowering.makers[kernel.results[0]]].append(KernelCall(named.name, operands, made))
        self.kernels = list(kernels.values())
        self.steps: list[ForwardStep] = []
        for node in traced.graph.nodes:
            self.steps += [*calls[node], *[node] * (node in lowering.in_python)]
            if isinstance(value := results.get(node), tuple):
                self.steps.append(Gathering(node, value))
