"""torch replays a graph from its own library, out of sight. This counts what the graph holds."""

from typing import Any

import torch

from .launches import Launches
from .operator_counts import OperatorCounts


def follow_graphs(launches: Launches, counts: OperatorCounts) -> None:
    log = launches.log
    graph: Any = torch.cuda.CUDAGraph
    begin, end, replay = graph.capture_begin, graph.capture_end, graph.replay

    def capture_begin(self: Any, *args: Any, **kwargs: Any) -> None:
        counts.collect()
        self._launches_before = log.count
        self._operators_before = counts.operators + counts.library_calls
        begin(self, *args, **kwargs)

    def capture_end(self: Any) -> None:
        end(self)
        counts.collect()
        self._own_launches = log.count - self._launches_before
        self._operators = counts.operators + counts.library_calls - self._operators_before

    def counted_replay(self: Any) -> None:
        if not (log.muted and self._own_launches):
            replay(self)
            log.left_the_stream |= torch.cuda.current_stream() != torch.cuda.default_stream()
            log.count += self._own_launches
            counts.library_calls.update(self._operators)

    graph.capture_begin, graph.capture_end = capture_begin, capture_end
    graph.replay = counted_replay
