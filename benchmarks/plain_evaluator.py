"""The way that KernelBench evaluates, for comparison: `plain_evaluator.py TASK SUBMISSION`.

One interpreter for each submission, torch's own builder, inputs drawn on the host, five trials
and 100 timed calls of each side.
"""

import runpy
import statistics
import sys
from typing import Any

import torch

TRIALS, WARM_UP_CALLS, TIMED_CALLS = 5, 3, 100
TOLERANCE = 1e-4
FLUSH_BYTES = 256 << 20


def inputs_of(task: dict[str, Any], seed: int) -> list[torch.Tensor]:
    torch.manual_seed(seed)
    return [tensor.cuda() for tensor in task["get_inputs"]()]


def median_ms(model: torch.nn.Module, inputs: list[torch.Tensor]) -> float:
    event: Any = torch.cuda.Event
    flush, times_ms = torch.empty(FLUSH_BYTES, dtype=torch.uint8, device="cuda"), []
    for _ in range(WARM_UP_CALLS + TIMED_CALLS):
        start, end = event(enable_timing=True), event(enable_timing=True)
        flush.zero_()
        start.record()
        model(*inputs)
        end.record()
        torch.cuda.synchronize()
        times_ms.append(float(start.elapsed_time(end)))
    return statistics.median(times_ms[WARM_UP_CALLS:])


@torch.no_grad()
def main(task_path: str, submission_path: str) -> None:
    task, models = runpy.run_path(task_path), []
    for make in (task["Model"], runpy.run_path(submission_path)["ModelNew"]):
        torch.manual_seed(0)
        models.append(make(*task["get_init_inputs"]()).cuda())
    reference, candidate = models
    for seed in range(TRIALS):
        inputs = inputs_of(task, seed)
        if not torch.allclose(reference(*inputs), candidate(*inputs), TOLERANCE, TOLERANCE):
            sys.exit("incorrect")
    inputs = inputs_of(task, TRIALS)
    print(f"speedup {median_ms(reference, inputs) / median_ms(candidate, inputs):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
