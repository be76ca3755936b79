"""The order in which a wavefront works through a function's blocks."""

from collections.abc import Iterator
from dataclasses import dataclass

import networkx

from .ir import Function


@dataclass(frozen=True)
class LoopEnd:
    header: str
    members: frozenset[str]


def control_flow(function: Function) -> "networkx.DiGraph[str]":
    graph: networkx.DiGraph[str] = networkx.DiGraph()
    graph.add_nodes_from(block.label for block in function.blocks)
    graph.add_edges_from((b.label, target) for b in function.blocks for target in b.successors)
    return graph


def block_order(function: Function) -> list[str | LoopEnd]:
    """A weak topological order: a block follows all that lead to it, and a loop is kept whole.

    The order of the text will not do, as the optimiser may put a loop's exit ahead of its body.
    """
    graph = control_flow(function)
    rank = {block.label: index for index, block in enumerate(function.blocks)}

    def walk(labels: set[str]) -> Iterator[str | LoopEnd]:
        components = networkx.condensation(graph.subgraph(labels).copy())
        members = {node: components.nodes[node]["members"] for node in components}
        first = {node: min(map(rank.__getitem__, group)) for node, group in members.items()}
        for node in networkx.lexicographical_topological_sort(components, key=first.__getitem__):
            group = members[node]
            entries = [label for label in group if not group.issuperset(graph.pred[label])]
            header = min(entries or group, key=rank.__getitem__)
            yield header
            if len(group) > 1 or graph.has_edge(header, header):
                yield from walk(group - {header})
                yield LoopEnd(header, frozenset(group))

    return list(walk(set(rank)))
