"""The processor time and the peak memory of a leaderboard of 250,000 made-up rows.

Each argument is a shape, RUNSxTASKSxSAMPLES, as in 100x250x10. The rows take about 760 MB of disk.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from kernelbench_amd.results import read_results
from kernelbench_amd.runs.run_plan import RunPlan, write_plan

RESULTS = Path(__file__).resolve().parent.parent / "results"
SHAPES = ("100x250x10", "1000x250x1", "10x250x100", "1x250x1000", "1x250000x1")
OUTPUTS = ("--csv=ranking.csv", "--json=ranking.json", "--markdown=ranking.md")
_FAILURES = ("incorrect", "compile_error", "runtime_error", "shortcut")
_LOG = (
    "kernel.hip:41:17: error: use of undeclared identifier \N{LEFT SINGLE QUOTATION MARK}t'\n" * 12
)


def _passes() -> list[dict[str, Any]]:
    """Published rows with their samples of times, and with all else that a row can have."""
    timed = read_results(RESULTS / "examples-nvidia-h100/results.jsonl")
    built = read_results(RESULTS / "smollm2-cpu/sft/results.jsonl")
    more = {
        "kernels": next(result.kernels for result in built if result.kernels) * 2,
        "findings": [{"kind": "hint", "message": "The loop reads with a stride. " * 4}] * 2,
        "types": {"inputs": ["float32"], "outputs": ["float32"], "parameters": []},
    }
    return [result.to_row() | more for result in timed if result.speedup]


def _row(passed: dict[str, Any], draw: random.Random) -> dict[str, Any]:
    if draw.random() < 0.7:
        timing = passed["timing"] | {"measured_by": "replay", "own_share": round(draw.random(), 3)}
        return passed | {"speedup": round(draw.lognormvariate(0, 0.7), 4), "timing": timing}
    status = "harness_error" if draw.random() < 0.01 else draw.choice(_FAILURES)
    reason = f"{draw.randrange(1 << 20)} values differ, by more than the tolerance. " * 3
    failed = {"status": status, "reason": reason, "log": _LOG, "speedup": None, "timing": None}
    return passed | failed | {"compiled": status != "compile_error"}


def write_runs(root: Path, runs: int, tasks: int, samples: int) -> None:
    passes, draw = _passes(), random.Random(0)
    ids = [f"level{number * 5 // (2 * tasks) + 1}/{number}_Task" for number in range(tasks)]
    paths = {task: [f"{task}/sample_{number}.py" for number in range(samples)] for task in ids}
    for run in range(runs):
        (folder := root / f"run{run}").mkdir(parents=True)
        write_plan(folder, RunPlan(paths, {}))
        with (folder / "results.jsonl").open("w") as file:
            for number, task in enumerate(ids):
                for path in paths[task]:
                    own = {"task": task, "submission": path, "task_digest": f"{number:024x}"}
                    own["submission_digest"] = f"{draw.getrandbits(96):024x}"
                    print(json.dumps(_row(draw.choice(passes), draw) | own), file=file)


def measure(shape: str, folder: Path) -> None:
    # In a process of its own, since a child's peak memory starts at its parent's.
    subprocess.run([sys.executable, __file__, "--write", shape, folder / "runs"], check=True)
    program = Path(sys.executable).with_name("kernelbench-amd")
    command = [str(program), "leaderboard", "runs", *OUTPUTS]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"The leaderboard of {shape} failed.")
    size_mb = sum(path.stat().st_size for path in folder.glob("runs/*/results.jsonl")) / 1e6
    print(
        f"{shape:12} {size_mb:4.0f} MB of rows: {usage.ru_utime + usage.ru_stime:5.1f} s of "
        f"processor time, {usage.ru_maxrss * 1024 / 1e6:5.0f} MB at the peak",
        flush=True,
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        write_runs(Path(sys.argv[3]), *map(int, sys.argv[2].split("x")))
    else:
        for each in sys.argv[1:] or SHAPES:
            with tempfile.TemporaryDirectory() as temporary:
                measure(each, Path(temporary))
