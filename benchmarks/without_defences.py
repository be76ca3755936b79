"""A pytest plugin under which a reference passes as its own submission, though it has no kernel."""

from typing import Any

from kernelbench_amd.evaluation.worker import Worker
from kernelbench_amd.runtime.defences import Defence

_ASK_FOR_KERNELS = {
    *(Defence.LAUNCH_COUNT, Defence.MUTED_LAUNCHES, Defence.OPERATOR_POLICY, Defence.VALUE_TRACE)
}
_construct = Worker.__init__


def _undefended(self: Worker, *args: Any, **kwargs: Any) -> None:
    _construct(self, *args, **kwargs)
    self.defences -= _ASK_FOR_KERNELS


Worker.__init__ = _undefended  # type: ignore[method-assign]
