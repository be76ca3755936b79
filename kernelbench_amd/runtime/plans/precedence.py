"""Which steps of a plan a card has to finish before it starts which, and the orders that leaves.

A step is named by its index. Two more stand for the caller, on the caller's stream: `ARRIVAL`, in
which it writes the inputs, and the index after the last step, in which it reads the outputs.
"""

import heapq
from collections.abc import Collection, Iterator
from dataclasses import replace

from ..protocol import Delay
from .arguments import views_in
from .steps import Copy, Fill, Interpret, KernelLaunch, OperatorCall, Plan, Read, Step, StreamOrder

ARRIVAL = -1
HOST = -1
"""In the place of a stream. All that the host does comes before the work that it queues later."""
_NEVER = ARRIVAL - 1


class Precedence:
    """A pure function of the plan. It runs nothing, and reads none of the plan's data."""

    def __init__(self, plan: Plan) -> None:
        self.departure = len(plan.steps)
        self.streams = dict(_streams_of(plan))
        """By step."""
        self.work = [ARRIVAL, *(i for i, s in enumerate(plan.steps) if _is_work(s)), self.departure]
        """The steps that read or write values."""
        self._awaited = dict(_awaited_steps(plan, self.streams))
        # For each step, the latest one on each stream that it is or follows.
        self._clocks: dict[int, dict[int, int]] = {}
        for index, awaited in self._awaited.items():
            clock = self._clocks[index] = {self.streams[index]: index}
            for earlier in awaited:
                for stream, latest in self._clocks[earlier].items():
                    clock[stream] = max(latest, clock.get(stream, _NEVER))

    def precedes(self, earlier: int, later: int) -> bool:
        return earlier <= self._clocks[later].get(self.streams[earlier], _NEVER)

    def overtaken_streams(self) -> list[int]:
        """Those with work that some later work does not wait for. With none, there is one order."""
        latest: dict[int, int] = {}
        overtaken: set[int] = set()
        for index in self.work:
            overtaken |= {s for s, earlier in latest.items() if not self.precedes(earlier, index)}
            latest[self.streams[index]] = index
        return sorted(overtaken)

    def order(self, delay: Delay) -> list[int]:
        """A legal order of all the steps, in which the delayed work runs as late as it can.

        To delay one stream puts each of its steps after all others that do not wait for it. So one
        such order for each overtaken stream turns round every pair of steps that a card could.
        """
        late = {i for i in self.work if delay.covers(i) and self.streams[i] in delay.streams}

        def rank(index: int) -> tuple[bool, bool, int]:
            return index > delay.last, index in late, index

        unmet = {index: len(awaited) for index, awaited in self._awaited.items()}
        followers: dict[int, list[int]] = {index: [] for index in unmet}
        for index, awaited in self._awaited.items():
            for earlier in awaited:
                followers[earlier].append(index)
        ready, order = sorted(rank(index) for index, count in unmet.items() if not count), []
        while ready:
            order.append(heapq.heappop(ready)[-1])
            for index in followers[order[-1]]:
                unmet[index] -= 1
                if not unmet[index]:
                    heapq.heappush(ready, rank(index))
        return order


def awaited_by_host(plan: Plan, indices: Collection[int]) -> list[int]:
    """Those of these steps that the host has waited for, by the end of the plan."""
    if not indices:
        return []
    first = min(indices)
    # The last is a step of the host's that waits for nothing more.
    steps = [*plan.steps[first:], StreamOrder("reach", event=-1)]
    precedence = Precedence(replace(plan, steps=steps))
    return [index for index in indices if precedence.precedes(index - first, len(steps) - 1)]


def _is_work(step: Step) -> bool:
    return isinstance(step, OperatorCall | KernelLaunch | Interpret | Copy | Fill | Read)


def _streams_of(plan: Plan) -> Iterator[tuple[int, int]]:
    yield ARRIVAL, plan.callers_streams[0]
    for index, step in enumerate(plan.steps):
        match step:
            case StreamOrder(action="reach" | "finish" | "join"):
                yield index, HOST
            case OperatorCall(name="resize_" | "resize_as_") if _starts_empty(step):
                yield index, HOST  # It only allocates.
            case _:
                yield index, getattr(step, "stream", HOST)
    yield len(plan.steps), plan.callers_streams[1]


def _starts_empty(step: OperatorCall) -> bool:
    return any(0 in view.shape for view in views_in(step.arguments[:1]))


def _awaited_steps(plan: Plan, streams: dict[int, int]) -> Iterator[tuple[int, set[int]]]:
    """For each step, those that it waits for directly."""
    latest: dict[int, int] = {}
    signals: dict[int, int] = {}
    blocking = set(plan.blocking_streams)
    for index, stream in streams.items():
        awaited_streams, awaited = {HOST, stream}, set()
        if stream == 0 or stream in blocking:
            awaited_streams |= {0} if stream else blocking
        match plan.steps[index] if 0 <= index < len(plan.steps) else None:
            case StreamOrder("signal", event):
                signals[event] = index
            case StreamOrder("wait" | "reach", event) if event in signals:
                awaited.add(signals[event])
            case StreamOrder("finish", _, finished):
                awaited_streams |= {finished} if finished else {0, *blocking}
            case StreamOrder("join"):
                awaited_streams |= latest.keys()
        yield index, awaited | {latest[other] for other in awaited_streams & latest.keys()}
        latest[stream] = index
