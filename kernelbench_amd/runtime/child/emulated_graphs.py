"""`torch.cuda.CUDAGraph` on the cpu target. torch's own `graph` context works on top of it."""

import itertools
from ctypes import addressof, c_void_p
from typing import Any

from ..plans.thread_stream import current_stream, loaded_emulator
from .emulated_streams import HipError, call_hip

_MODES = {"global": 0, "thread_local": 1, "relaxed": 2}
_pools = itertools.count(1)


def new_pool() -> tuple[int, int]:
    """Here a graph keeps its own tensors, so a pool is only a name."""
    return 0, next(_pools)


class EmulatedGraph:
    def __init__(self, keep_graph: bool = False) -> None:
        self._graph, self._launchable = c_void_p(), c_void_p()
        self._stream = 0
        self._pool: Any = None
        # The interpreter may have cleared this module by the time that a graph is deleted.
        self._destroy = loaded_emulator().hipGraphDestroy, loaded_emulator().hipGraphExecDestroy

    def __del__(self) -> None:
        self.reset()

    def capture_begin(self, pool: Any = None, capture_error_mode: str = "global", **_: Any) -> None:
        if self._graph:
            raise HipError("this CUDAGraph has been captured already. Make a new one, or reset it")
        self._stream, self._pool = current_stream("cpu"), pool or new_pool()
        if not self._stream:
            raise HipError("a graph must be captured on a stream other than the default one")
        call_hip("StreamBeginCapture", self._stream, _MODES[capture_error_mode])

    def capture_end(self) -> None:
        if current_stream("cpu") != self._stream:
            raise HipError("a capture must end on the stream on which it began")
        try:
            call_hip("StreamEndCapture", self._stream, addressof(self._graph))
        except HipError as error:
            # As a `with` block ends, this would hide the error that has spoilt the capture.
            raise (error.__context__ or error) from None
        self.instantiate()

    def instantiate(self) -> None:
        if not self._launchable:
            graph = self.raw_cuda_graph()
            call_hip("GraphInstantiateWithFlags", addressof(self._launchable), graph, 0)

    def replay(self) -> None:
        if not self._launchable:
            raise HipError("this CUDAGraph is replayed before it has been captured")
        call_hip("GraphLaunch", self.raw_cuda_graph_exec(), current_stream("cpu"))

    def reset(self) -> None:
        for handle, destroy in zip((self._graph, self._launchable), self._destroy, strict=True):
            if handle:
                destroy(handle)
                handle.value = None

    def pool(self) -> Any:
        return self._pool

    def raw_cuda_graph(self) -> int:
        return self._graph.value or 0

    def raw_cuda_graph_exec(self) -> int:
        return self._launchable.value or 0

    def register_generator_state(self, generator: Any) -> None:
        """Every launch draws anew from any generator here."""

    def enable_debug_mode(self) -> None:
        """There is nothing more to keep."""
