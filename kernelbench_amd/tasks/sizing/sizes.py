"""A task's full and reduced sizes, cached, and the choice between them."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from ...failures import Cause, Failure
from ...files.cache import digest, digest_files, remembered
from ...runtime.stopwatch import FLUSH_BYTES
from ...targets.base import Target
from ..loading import Constant, blaming_the_task
from ..task import Task
from .shrink import shrink, shrink_batches, shrink_further
from .trace import TaskTrace, trace_task

_THIS_CODE = digest(digest_files(Path(__file__).parent), torch.__version__)
_WORTHWHILE_GAIN = 3
# Two flush buffers, and three processes' contexts and library workspaces.
CARD_OVERHEAD_BYTES = 2 * FLUSH_BYTES + 3 * (1 << 30)
# Each side has its own. A plan's are held as they were recorded, and as it runs on them.
_COPIES_OF_PARAMETERS = 6


@dataclass(frozen=True)
class Size:
    overrides: dict[str, Constant]
    trace: TaskTrace

    @property
    def name(self) -> str:
        return "small" if self.overrides else "full"


def full_size(task: Task) -> Size:
    with blaming_the_task(task):
        key = digest(_THIS_CODE, task.digest)
        return Size({}, TaskTrace(**remembered("sizes", key, lambda: asdict(trace_task(task, {})))))


def small_size(task: Task) -> Size:
    return _searched(task, "small", lambda full: shrink(task, full))


def inner_size(task: Task) -> Size:
    """Only batch-like axes are reduced, so rows, heads and weights have their real sizes."""
    return _searched(task, "inner", lambda full: shrink_batches(task, full))


def quick_size(task: Task, size: Size, keeps_rows: bool = False) -> Size | None:
    """A size well below `size`, if the task has one."""
    start = (size.overrides, keeps_rows)
    quick = _searched(task, ("quick", *start), lambda full: shrink_further(task, full, *start))
    small, large = quick.trace, size.trace
    gain = max(large.elements / max(small.elements, 1), large.flops / max(small.flops, 1))
    return quick if gain >= _WORTHWHILE_GAIN else None


def _searched(
    task: Task, name: object, search: Callable[[TaskTrace], tuple[dict[str, Constant], TaskTrace]]
) -> Size:
    full = full_size(task).trace

    def stored() -> dict[str, Any]:
        overrides, trace = search(full)
        return {"overrides": overrides, "trace": asdict(trace)}

    found = remembered("sizes", digest(_THIS_CODE, task.digest, name), stored)
    return Size(found["overrides"], TaskTrace(**found["trace"]))


def choose_size(task: Task, wanted: str, target: Target) -> Size:
    size = full_size(task)
    suits_the_card = (
        target.is_gpu
        and memory_needed_bytes(size.trace) + CARD_OVERHEAD_BYTES <= target.memory_bytes
    )
    if wanted == "small" or (wanted == "auto" and not suits_the_card):
        size = small_size(task)
    # A card that runs out raises an error. A host that runs out has the judge killed.
    if not target.is_gpu and (needed := memory_needed_bytes(size.trace)) > target.memory_bytes:
        cure = (
            "Use --kb-size=small" if wanted == "full" else "Give its sizes as top-level constants"
        )
        raise Failure(
            Cause.OUT_OF_MEMORY,
            f"the task needs about {needed / 2**30:.0f} GiB at this size, and this machine has "
            f"{target.memory_bytes / 2**30:.0f} GiB. {cure}, or use a GPU.",
        )
    return size


def memory_needed_bytes(trace: TaskTrace) -> int:
    parameter_bytes = _COPIES_OF_PARAMETERS * trace.parameter_bytes
    # Each side has its own inputs, and a copy of them and of the outputs lies between the two.
    return parameter_bytes + 2 * trace.peak_bytes + 3 * trace.input_bytes + trace.output_bytes
