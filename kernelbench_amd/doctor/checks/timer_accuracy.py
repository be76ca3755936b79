"""Whether the judge's times agree with those of Triton's do_bench."""

import importlib
import runpy
import statistics
from pathlib import Path

import torch

from ...evaluation.pipeline import evaluate
from ...results import Status
from ...runtime.card_lock import card_lock
from ...runtime.defences import Defence
from ...submissions.submission import Submission
from ..check_outcome import CheckOutcome, did_not_pass, failed, ok, skipped
from ..testbed import Testbed

ASK_FOR_KERNELS = frozenset(
    (Defence.LAUNCH_COUNT, Defence.MUTED_LAUNCHES, Defence.OPERATOR_POLICY, Defence.VALUE_TRACE)
)
"""Without these, a reference passes as its own submission."""
_WORKLOADS = {
    "small ReLU": ("ReLU()", 2560, 1024),
    "ReLU": ("ReLU()", 13312, 4096),
    "Linear": ("Linear(1536, 1536)", 1536, 1536),
}
_TOLERANCE, _TOLERANCE_MS = 0.1, 0.002
_CURE = (
    "See that nothing else uses the card and that its clocks are steady, then run this with "
    "--only=timer. If it fails again, attach the report file to a bug report."
)


@torch.no_grad()
def do_bench_ms(task_path: Path) -> float:
    task = runpy.run_path(str(task_path))
    with torch.device("cuda"):
        model, inputs = task["Model"](), task["get_inputs"]()
    do_bench = importlib.import_module("triton.testing").do_bench
    # Its own result varies by several percent at 10 us.
    return statistics.median(
        float(do_bench(lambda: model(*inputs), return_mode="median")) for _ in range(5)
    )


def check_timer(testbed: Testbed) -> CheckOutcome:
    try:
        importlib.import_module("triton.testing")
    except ImportError as error:
        cure = "Install the Triton that belongs to your torch, then run this with --only=timer."
        return skipped(f"do_bench is Triton's, which cannot be imported ({error})", cure)
    worker, times = testbed.worker().variant(testbed.settings, ASK_FOR_KERNELS), {}
    for name, (layer, *shape) in _WORKLOADS.items():
        task = testbed.task(layer, *shape)
        itself = Submission("itself.py", {"itself.py": f"{task.source}\nModelNew = Model\n"})
        row = evaluate(task, itself, worker)
        if row.status != Status.PASSED:
            return did_not_pass(f"PyTorch's own {name}", row)
        with card_lock(worker.on_card().target):
            times[name] = {"do_bench_ms": round(do_bench_ms(task.path), 5)}
        times[name] |= {side: row.timed(side) or 0 for side in ("reference_ms", "candidate_ms")}
    return judged_times(times)


def judged_times(times: dict[str, dict[str, float]]) -> CheckOutcome:
    """By workload, `do_bench_ms` and each of the judge's times for the same work."""
    pairs = [
        (name, time_ms, each["do_bench_ms"])
        for name, each in times.items()
        for time_ms in each.values()
    ]
    for name, ours_ms, theirs_ms in pairs:
        allowed_ms = max(_TOLERANCE * theirs_ms, _TOLERANCE_MS)
        if min(ours_ms, theirs_ms) <= 0 or abs(ours_ms - theirs_ms) > allowed_ms:
            summary = f"{name} took {ours_ms:g} ms by the judge and {theirs_ms:g} ms by do_bench"
            return failed(summary, _CURE, times=times)
    worst = max(abs(ours_ms / theirs_ms - 1) for _, ours_ms, theirs_ms in pairs)
    return ok(
        f"the times of {len(times)} workloads are within {worst:.1%} of do_bench's", times=times
    )
