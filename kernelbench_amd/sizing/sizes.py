"""A task's full and reduced sizes, cached, and the choice between them."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from ..cache import digest, digest_files, remembered
from ..targets.base import Target
from ..task_code import Constant, blaming_the_task
from ..tasks import Task
from ..timing.stopwatch import FLUSH_BYTES
from .shrink import shrink
from .trace import Trace, trace_task

_THIS_CODE = digest(digest_files(Path(__file__).parent), torch.__version__)
_CONTEXT_AND_WORKSPACE_BYTES = 1 << 30


@dataclass(frozen=True)
class Size:
    overrides: dict[str, Constant]
    trace: Trace

    @property
    def name(self) -> str:
        return "small" if self.overrides else "full"


def full_size(task: Task) -> Size:
    with blaming_the_task(task):
        key = digest(_THIS_CODE, task.digest)
        return Size({}, Trace(**remembered("sizes", key, lambda: asdict(trace_task(task, {})))))


def small_size(task: Task, keep: Collection[str] = ()) -> Size:
    """The constants in `keep` stay at their full values."""
    full = full_size(task).trace

    def search() -> dict[str, Any]:
        overrides, trace = shrink(task, full, keep)
        return {"overrides": overrides, "trace": asdict(trace)}

    found = remembered("sizes", digest(_THIS_CODE, task.digest, sorted(keep)), search)
    return Size(found["overrides"], Trace(**found["trace"]))


def choose_size(task: Task, wanted: str, target: Target) -> Size:
    if wanted == "auto":
        fits = target.memory_bytes and _needed_bytes(full_size(task).trace) <= target.memory_bytes
        wanted = "full" if fits else "small"
    return full_size(task) if wanted == "full" else small_size(task)


def _needed_bytes(trace: Trace) -> int:
    each_side = (
        trace.parameter_bytes + trace.peak_bytes + FLUSH_BYTES + _CONTEXT_AND_WORKSPACE_BYTES
    )
    # Each side has its own inputs, and a copy of them and of the outputs lies between the two.
    return 2 * each_side + 3 * trace.input_bytes + trace.output_bytes
