"""Finds the chains of MFMAs that can add to one place in memory, each to what the last one left.

A lane needs the others only when it looks at such a sum, and not at every MFMA on the way to it.
"""

import re
from collections import defaultdict

import networkx

from .ir import ENTRY_LABEL, Function, split_operands
from .memory_accesses import REGISTER

_RESULT = re.compile(r"\s*(%\S+) = ")


class Accumulators:
    """`addends` has the C operand of each MFMA, by its result."""

    def __init__(self, function: Function, addends: dict[str, str]) -> None:
        self._function = function
        labels = {block.label for block in function.blocks}
        self.phis = {
            result: _incoming(line, labels)
            for line in function.lines
            if " = phi " in line and (result := result_of(line))
        }
        """For each, its value by the block that control comes from."""
        flow: networkx.DiGraph[str] = networkx.DiGraph()
        flow.add_edges_from((addend, result) for result, addend in addends.items())
        flow.add_edges_from((v, phi) for phi, values in self.phis.items() for v in values.values())
        members = {v for layer in networkx.bfs_layers(flow, list(addends)) for v in layer}
        chains = networkx.weakly_connected_components(flow.subgraph(members))
        self.of = {value: min(chain) for chain in chains for value in chain}
        """The accumulator that holds each value. It goes by the name of one of them."""
        clashing = self._clashing()
        self.of = {
            value: value if chain in clashing else chain
            for value, chain in self.of.items()
            if value in addends or chain not in clashing
        }

    def _clashing(self) -> set[str]:
        """The chains that at some point have to keep two values."""
        live_out, clashing = self._live_out(), set()
        for block in self._function.blocks:
            kept = live_out[block.label]
            starts = {(self.of[phi], value) for phi, value in self.starts_after(block.label)}
            chains = [chain for chain, _ in starts] + [self.of[value] for value in kept]
            clashing |= {chain for chain, _ in starts if chains.count(chain) > 1}
            live: dict[str, set[str]] = defaultdict(set)
            for value in kept:
                live[self.of[value]].add(value)
            for line in reversed(block.lines):
                if (result := result_of(line)) in self.of:
                    live[self.of[result]].discard(result)
                    clashing |= {self.of[result]} if live[self.of[result]] else set()
                for value in self._used_by(line):
                    live[self.of[value]].add(value)
        return clashing

    def starts_after(self, label: str) -> set[tuple[str, str]]:
        """The phis that begin a chain on the way out of a block, each with its first value."""
        return {
            (phi, values[label])
            for phi, values in self.phis.items()
            if phi in self.of and label in values and values[label] not in self.of
        }

    def _live_out(self) -> dict[str, set[str]]:
        blocks = self._function.blocks
        homes = {result_of(line): block.label for block in blocks for line in block.lines}
        predecessors = defaultdict(list)
        for block in blocks:
            for successor in block.successors:
                predecessors[successor].append(block.label)
        pending = [
            (value, label)
            for values in self.phis.values()
            for label, value in values.items()
            if value in self.of
        ]
        for block in blocks:
            used = {value for line in block.lines for value in self._used_by(line)}
            earlier = (value for value in used if homes[value] != block.label)
            pending += [(value, label) for value in earlier for label in predecessors[block.label]]
        live_out: dict[str, set[str]] = defaultdict(set)
        while pending:
            value, label = pending.pop()
            if value not in live_out[label]:
                live_out[label].add(value)
                if homes[value] != label:
                    pending += [(value, earlier) for earlier in predecessors[label]]
        return live_out

    def _used_by(self, line: str) -> list[str]:
        """A phi uses its values at the ends of other blocks."""
        names = [] if " = phi " in line else REGISTER.findall(_RESULT.sub("", line, count=1))
        return [name for name in names if name in self.of]


def result_of(line: str) -> str:
    match = _RESULT.match(line)
    return match[1] if match else ""


def _incoming(phi: str, labels: set[str]) -> dict[str, str]:
    pairs = [split_operands(pair[2:]) for pair in split_operands(phi[phi.index("[ ") :])]
    # The entry block has a number that no label shows.
    return {
        pair[1][1:] if pair[1][1:] in labels else ENTRY_LABEL: pair[0]
        for pair in pairs
        if len(pair) == 2
    }
