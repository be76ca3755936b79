"""Draws docs/synthetic.png: the synthetic tasks beside KernelBench's. It needs matplotlib."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from matplotlib import pyplot

from kernelbench_amd.runtime.tensors.operators import family
from kernelbench_amd.tasks.synthetic.generation.operator_graph import OperatorGraph, operator_graph
from kernelbench_amd.tasks.task import Task, find_tasks, packaged_tasks

PICTURE = Path(__file__).resolve().parent.parent / "docs/synthetic.png"
_OPERATORS_SHOWN, _DEEPEST_SHOWN = 22, 12


def graphs_of(tasks: Sequence[Task]) -> list[OperatorGraph]:
    graphs = []
    for task in tasks:
        with suppress(NotImplementedError, RuntimeError):  # Its shapes depend on its values.
            graphs.append(operator_graph(task))
    return graphs


def counts_of(graphs: Sequence[OperatorGraph]) -> dict[str, Counter[str | int]]:
    largest = [max(graph.input_shapes, key=math.prod) for graph in graphs]
    return {
        "has the operator": Counter(n for g in graphs for n in set(map(family, g.operators))),
        f"depth ({_DEEPEST_SHOWN} or more at the end)": Counter(
            min(graph.depth, _DEEPEST_SHOWN) for graph in graphs
        ),
        "rank of the largest input": Counter(map(len, largest)),
        "log2 of its elements": Counter(max(round(math.log2(math.prod(s))), 18) for s in largest),
    }


def main() -> None:
    sets = {
        "KernelBench": graphs_of(find_tasks()),
        "synthetic": graphs_of(packaged_tasks("synthetic")),
    }
    counts = {name: counts_of(graphs) for name, graphs in sets.items()}
    figure, axes = pyplot.subplot_mosaic("AAA;BCD", figsize=(11, 6.5), layout="constrained")
    for axis, title in zip(axes.values(), counts["synthetic"], strict=True):
        both = counts["KernelBench"][title] + counts["synthetic"][title]
        common = [key for key, _ in both.most_common(_OPERATORS_SHOWN)]
        is_named = isinstance(common[0], str)
        keys = common if is_named else sorted(common)
        for offset, (name, graphs) in zip((-0.2, 0.2), sets.items(), strict=True):
            shares = [100 * counts[name][title][key] / len(graphs) for key in keys]
            axis.bar(np.arange(len(keys)) + offset, shares, 0.4, label=f"{name} ({len(graphs)})")
        labels = [str(key).replace("native_", "").replace("_with_indices", "") for key in keys]
        axis.set_xticks(
            range(len(keys)), labels, rotation=45 * is_named, ha="right" if is_named else "center"
        )
        axis.set(title=title, ylabel="% of tasks")
    axes["A"].legend()
    figure.savefig(PICTURE, dpi=90)


if __name__ == "__main__":
    main()
