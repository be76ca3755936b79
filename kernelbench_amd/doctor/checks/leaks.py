"""Whether the card gets back the memory that an evaluation takes."""

import gc
import itertools
import statistics
import time

import torch

from ...evaluation.pipeline import evaluate
from ...results import Status
from ..check_outcome import CheckOutcome, did_not_pass, failed, ok
from ..testbed import Testbed

# 512 MiB each for the input and the output.
_SHAPE = (8192, 16384)
_REGION_MIB = 1024
_ALLOWED_MIB = _REGION_MIB / 16
_FEWEST_ROUNDS, _MOST_ROUNDS, _ENOUGH_S = 4, 6, 45
_SETTLING_S, _MOST_READINGS = 0.5, 8
_CURE = (
    "If another program uses the card, run this with --only=leak when it has ended. Otherwise a "
    "long run would fill the card. Some releases of ROCm keep memory that was once shared, so "
    "try KERNELBENCH_AMD_HOST_COPIES=1, which shares none. Attach the report file to a bug report."
)


def check_leak(testbed: Testbed) -> CheckOutcome:
    # A spare process makes its context at a moment of its own, which would look like a leak.
    worker, task = testbed.worker(with_spares=False), testbed.task("ReLU()", *_SHAPE)
    free_mib: list[int] = []
    end_s = time.monotonic() + _ENOUGH_S
    while len(free_mib) < (_MOST_ROUNDS if time.monotonic() < end_s else _FEWEST_ROUNDS):
        row = evaluate(task, testbed.known_kernel, worker)
        if row.status != Status.PASSED:
            return did_not_pass(f"on {_REGION_MIB} MiB of tensors, a known kernel", row)
        free_mib.append(_settled_free_mib())
        testbed.progress(f"after evaluation {len(free_mib)}, {free_mib[-1]:,} MiB are free")
    return judged_memory(free_mib)


def judged_memory(free_mib: list[int]) -> CheckOutcome:
    """Each reading follows an evaluation, so what the first sets up for good is no loss."""
    losses_mib = [before - after for before, after in itertools.pairwise(free_mib)]
    # One step may be another program's, or a library's that loads late.
    loss_mib = statistics.fmean(sorted(losses_mib)[:-1])
    figures = {"free_mib": free_mib, "loss_mib": round(loss_mib, 1), "region_mib": _REGION_MIB}
    if loss_mib > _ALLOWED_MIB:
        summary = f"each evaluation leaves the card with {loss_mib:,.0f} MiB less free"
        return failed(summary, _CURE, "", **figures)
    summary = f"over {len(free_mib)} evaluations that each share {_REGION_MIB:,} MiB"
    return ok(f"{summary}, free memory changed by {free_mib[-1] - free_mib[0]:,} MiB", **figures)


def _settled_free_mib() -> int:
    """A driver takes back the memory of a process some time after it has ended."""
    gc.collect()
    torch.cuda.empty_cache()
    free_mib = -1
    for _ in range(_MOST_READINGS):
        before_mib, free_mib = free_mib, torch.cuda.mem_get_info()[0] >> 20
        if free_mib == before_mib:
            break
        time.sleep(_SETTLING_S)
    return free_mib
