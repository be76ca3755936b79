"""A captured graph goes into a plan as the steps that it holds, each time it is launched."""

from dataclasses import dataclass, field

from ..plans.call_recorder import Action, CallRecorder
from ..plans.recording import Done, nothing_more
from .launches import Launches


@dataclass
class _Graph:
    stream: int
    launches: int
    signature: int
    actions: list[Action] = field(default_factory=list)


class Graphs:
    def __init__(self, recorder: CallRecorder, launches: Launches) -> None:
        self._recorder = recorder
        self._launches = launches
        self._by_handle: dict[int, _Graph] = {}
        self._capturing: _Graph | None = None

    def begin_capture(self, stream: int) -> None:
        log = self._launches.log
        self._capturing = _Graph(stream, log.count, log.signature)
        self._recorder.captured = self._capturing.actions

    def end_capture(self, handle: int) -> None:
        log, graph = self._launches.log, self._capturing
        self._recorder.captured = self._capturing = None
        if graph:
            graph.launches, log.count = log.count - graph.launches, graph.launches
            graph.signature, log.signature = log.signature - graph.signature, graph.signature
            self._by_handle[handle] = graph

    def instantiate(self, launchable: int, handle: int) -> None:
        if handle in self._by_handle:
            self._by_handle[launchable] = self._by_handle[handle]

    def launch(self, handle: int, stream: int) -> Done:
        graph, recording = self._by_handle.get(handle), self._recorder.recording
        if graph and graph.launches and self._launches.log.muted:
            return None
        if graph:
            self._launches.add(graph.launches, graph.signature)
        if graph is None or recording is None:
            return nothing_more
        with recording.inside_graph(graph.stream, stream):
            for action in graph.actions:
                if done := action(recording):
                    done()
        return None if recording.is_in_lockstep else recording.buffers.look_at_all
