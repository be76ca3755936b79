"""Decides which values are stored. Each is then one kernel, which takes on all that it can."""

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence

from .kernel import Conflict, FusedKernel
from .values import Formula, InputTensor, Reduction, Reindexed, Value


class Fusion:
    """`wanted` are stored in any case. The values in one group share a kernel."""

    def __init__(self, wanted: Sequence[Sequence[Value]]) -> None:
        self._groups = {group[0]: list(group) for group in wanted}
        self._values = _in_order(value for group in wanted for value in group)
        self._users: dict[Value, list[Value]] = {value: [] for value in self._values}
        for value in self._values:
            for operand in value.operands:
                self._users[operand].append(value)
        self._stored = {value for group in wanted for value in group}
        for value in self._values:
            if isinstance(value, Reindexed) and value.is_packed:
                self._store(value)
            elif isinstance(value, Reduction) or value in self._groups:
                self._kernel(value)
        while True:
            groups = sorted(self._groups, key=lambda value: value.order)
            self.kernels = list(map(self._kernel, groups))
            self._store_shared()
            if len(groups) == len(self._groups):
                break

    def _store(self, value: Value) -> None:
        self._stored.add(value)
        self._groups[value] = [value]
        self._kernel(value)

    def _kernel(self, value: Value) -> FusedKernel:
        while True:
            try:
                return FusedKernel(self._groups.get(value, [value]), self._stored)
            except Conflict as conflict:
                found = conflict.value
                assert found is not value
                self._store(
                    found if conflict.is_final else self._last_with_all_uses(found, value.order)
                )

    def _last_with_all_uses(self, value: Value, before: int) -> Value:
        """The operators up to it become an epilogue. It has no more elements than `value`."""
        best, pending = value, [(user.order, user) for user in set(self._users[value])]
        heapq.heapify(pending)
        while pending:
            order, user = heapq.heappop(pending)
            if order >= before or isinstance(user, Reduction) or user.elements > value.elements:
                break
            if not pending and isinstance(user, Formula):
                best = user
            if user in self._stored:
                break
            for later in set(self._users[user]) - {v for _, v in pending}:
                heapq.heappush(pending, (later.order, later))
        return best

    def _store_shared(self) -> None:
        """A value that two kernels need, if that takes less than to compute it in both."""
        counts = Counter(value for kernel in self.kernels for value in kernel.visited)
        sources: dict[Value, set[Value]] = {}
        for value in self._values:
            whole = (sources[o] for o in value.operands if o.elements >= value.elements)
            sources[value] = set().union(*whole)
            is_costly = isinstance(value, Reduction) or len(sources[value]) > 1
            if counts[value] > 1 and is_costly and value not in self._stored:
                first = min(k.results[0].order for k in self.kernels if value in k.visited)
                last = self._last_with_all_uses(value, first + 1)
                if last not in self._stored:
                    self._store(last)
                counts -= Counter(dict.fromkeys(self._kernel(last).visited, len(self.kernels)))
            if isinstance(value, InputTensor) or value in self._stored:
                sources[value] = {value}


def _in_order(roots: Iterable[Value]) -> list[Value]:
    found, pending = set(), list(roots)
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            pending += value.operands
    return sorted(found, key=lambda value: value.order)
