"""Time for an evaluation on a GPU, beside that of one which works as KernelBench's does."""

import argparse
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from workloads import ENVIRONMENT, HERE, Run, relu_submission, score, task_text, write_files

from kernelbench_amd.tasks.task import packaged_folder

SMALL, LARGE = "level1/1_ReLU64MB", "level1/19_ReLU"
REPEATS = 5


def plain_s(evaluator: Path | None, folder: Path, task: str, submission: str) -> float:
    if evaluator is None:
        return math.nan
    write_files(folder, {"plain.py": submission})
    command = [sys.executable, evaluator.resolve(), f"levels/{task}.py", "plain.py"]
    environment = {**ENVIRONMENT, "TORCH_EXTENSIONS_DIR": str(folder / "extensions")}
    started = time.monotonic()
    subprocess.run(list(map(str, command)), cwd=folder, env=environment, check=True)
    return time.monotonic() - started


def ours(folder: Path, task: str, marks: list[uuid.UUID]) -> Run:
    files = {f"{task}/{n}.py": relu_submission(mark) for n, mark in enumerate(marks)}
    kernels = write_files(folder / uuid.uuid4().hex, files)
    run = score(kernels, folder / "levels", "--kb-size=full")
    items_s = ", ".join(f"{result.wall_s:.2f}" for result in run.results)
    print(f"({task}: {len(marks)} in {run.wall_s:.1f} s, which take {items_s})", flush=True)
    return run


def report(what: str, plain: float, own_s: float) -> None:
    print(f"{what:46} plain {plain:7.1f} s  ours {own_s:6.2f} s  {plain / own_s:5.1f}x", flush=True)


def median_item_s(results: Run, items: slice) -> float:
    return statistics.median(result.wall_s for result in results.results[items])


def main(folder: Path, evaluator: Path | None) -> None:
    large = (packaged_folder("levels") / f"{LARGE}.py").read_text()
    tasks = {f"{SMALL}.py": task_text("ReLU()", 4096, 4096), f"{LARGE}.py": large}
    write_files(folder / "levels", tasks)
    mark = uuid.uuid4()
    # The first item of a run also starts the card and, once for each task, checks its health.
    small = ours(folder, SMALL, [mark, uuid.uuid4(), *[mark] * REPEATS])
    print(f"On the {small.results[0].device}, with {os.cpu_count()} cores")
    new_s = plain_s(evaluator, folder, SMALL, relu_submission(mark))
    report("a new submission, 64 MB tensors", new_s, median_item_s(small, slice(1, 2)))
    cached_s = plain_s(evaluator, folder, SMALL, relu_submission(mark))
    report("build cached", cached_s, median_item_s(small, slice(2, None)))
    report("  as a command of its own", cached_s, ours(folder, SMALL, [mark]).wall_s)
    large_run = ours(folder, LARGE, [mark] * 3)
    large_s = plain_s(evaluator, folder, LARGE, relu_submission(mark))
    report("level 1 task 19, build cached", large_s, median_item_s(large_run, slice(1, None)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--plain",
        type=Path,
        default=HERE / "plain_evaluator.py",
        help="the other evaluator: a script that takes a task's file and a submission's",
    )
    parser.add_argument("--ours", action="store_true", help="leave the other evaluator out")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), None if options.ours else options.plain)
