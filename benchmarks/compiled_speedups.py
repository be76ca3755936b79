"""Gives a timed run's speedups over torch.compile too, without judging its submissions again.

Several processes compile the references side by side. Each takes the card's lock before its
compiled code first runs, so that tuning and timing have the card to themselves.
"""

import argparse
import gc
import json
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import torch

from kernelbench_amd.evaluation.checks.distributions import OWN
from kernelbench_amd.evaluation.checks.reference import Draw, Reference
from kernelbench_amd.evaluation.checks.trait_search import learn_traits
from kernelbench_amd.evaluation.performance.baseline import CompiledBaseline
from kernelbench_amd.evaluation.performance.timed_reference import launches_ahead
from kernelbench_amd.files.stored import append_lines
from kernelbench_amd.results import Result
from kernelbench_amd.runs.lookup import load_runs
from kernelbench_amd.runs.run import level_of
from kernelbench_amd.runtime.card_lock import card_lock
from kernelbench_amd.runtime.card_survey import survey
from kernelbench_amd.runtime.stopwatch import Lap, Stopwatch
from kernelbench_amd.runtime.tensors.global_state import set_tf32
from kernelbench_amd.settings import Settings
from kernelbench_amd.tasks.sizing.sizes import full_size
from kernelbench_amd.tasks.task import Task, find_tasks

WARM_UP_CALLS, TIMED_CALLS = 3, 10


class LockingBaseline(CompiledBaseline):
    def __init__(self, model: torch.nn.Module, take_lock: Callable[[], object]) -> None:
        super().__init__(model)
        self._take_lock: Callable[[], object] | None = take_lock

    def _inductor(self, graph: torch.fx.GraphModule, inputs: list[Any]) -> Callable[..., Any]:
        compiled = super()._inductor(graph, inputs)
        if take_lock := self._take_lock:
            self._take_lock = None
            take_lock()
        return compiled


def times_of(task: Task, row: Result) -> dict[str, Any]:
    torch.set_num_threads(1)
    set_tf32(row.tf32)
    _, (card, *_) = survey(Settings(target=row.target))  # type: ignore[arg-type]
    if card.device_name != row.device:
        raise ValueError(f"the run is from the {row.device}, and this is the {card.device_name}")
    size, draw = full_size(task), Draw(OWN, 0, 0)
    reference = Reference(task, size, card.torch_device, 0, row.precision)
    launches = launches_ahead(len(size.trace.uses))
    with ExitStack() as held:
        with card_lock(card):
            held.enter_context(reference.on_device())
            if learn_traits(reference):
                reference.model.eval()
            inputs = reference.inputs(draw)
            compiled = LockingBaseline(reference.model, lambda: held.enter_context(card_lock(card)))
        with reference.running(draw):
            compiled.forward(inputs)
            return {
                "task": task.id,
                "device": card.device_name,
                "compile_ms": median_ms((lambda: compiled.forward(inputs), launches)),
                "eager_ms": median_ms((lambda: reference.forward(inputs), launches)),
            }


def median_ms(lap: Lap) -> float:
    stopwatch = Stopwatch()
    times = [stopwatch.time_ms([lap], "device") for _ in range(WARM_UP_CALLS + TIMED_CALLS)]
    return round(median(times[WARM_UP_CALLS:]), 5)


def main(run: Path, out: Path, levels: Path | None, processes: int) -> None:
    tasks = {task.id: task for task in find_tasks(levels)}
    rows = [
        row
        for row in load_runs([run])[0].results
        if row.speedup and row.task in tasks and row.size == "full"
        if row.baseline == "eager" and not (row.workloads or row.backward)
    ]
    lines = out.read_text().splitlines() if out.exists() else []
    found = {record["task"]: record for record in map(json.loads, lines)}
    wanted = {row.task: row for row in rows if row.task not in found}
    # Each process would otherwise start one for every core.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        jobs = {pool.submit(record_of, tasks[name], row): name for name, row in wanted.items()}
        for job in as_completed(jobs):
            if isinstance(record := job.result(), str):
                print(f"{jobs[job]} is left out: {record}", flush=True)
            else:
                append_lines(out, [found.setdefault(jobs[job], record)])
    for level in sorted({level_of(row.task) for row in rows}):
        passes = [row for row in rows if level_of(row.task) == level]
        summarise(
            level, [(row, found[row.task]) for row in passes if row.task in found], len(passes)
        )


def record_of(task: Task, row: Result) -> dict[str, Any] | str:
    """Or why there is none, as not every exception can be pickled."""
    try:
        return times_of(task, row)
    except Exception as error:
        return repr(error)
    finally:
        # The other processes need the room.
        torch.compiler.reset()
        gc.collect()
        torch.cuda.empty_cache()


def summarise(level: str, pairs: list[tuple[Result, dict[str, Any]]], count: int) -> None:
    def mean(name: str, by: str) -> float:
        return geometric_mean(times[name] / (row.timing or {})[by] for row, times in pairs)

    if pairs:
        print(
            f"{level}, {len(pairs)} of {count} passes, on the {pairs[0][0].device}: "
            f"{geometric_mean(row.speedup or 0 for row, _ in pairs):.3f}x over eager, and "
            f"{mean('compile_ms', 'candidate_ms'):.3f}x over torch.compile. Eager takes "
            f"{mean('eager_ms', 'reference_ms'):.3f} times as long here as in the run."
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="at full size, on this kind of card")
    parser.add_argument("out", type=Path, help="a line for each task, which is not timed again")
    parser.add_argument("--levels", type=Path, help="the tasks to time, as in level2")
    parser.add_argument("-n", type=int, default=8, help="processes, each with a task on the card")
    arguments = parser.parse_args()
    main(arguments.run, arguments.out, arguments.levels, arguments.n)
