"""Each reference timed against itself, alone and under `-n 8`, and beside Triton's do_bench."""

import statistics
import tempfile
from pathlib import Path

from tabulate import tabulate
from workloads import score, task_text, write_files

from kernelbench_amd.doctor.checks.timer_accuracy import do_bench_ms
from kernelbench_amd.results import Result
from kernelbench_amd.runtime.tensors.global_state import set_tf32

TASKS = {
    "level1/1_TinyReLU": task_text("ReLU()", 2560, 1024),
    "level1/2_ReLU": task_text("ReLU()", 13312, 4096),
    "level1/3_Softmax": task_text("Softmax(1)", 65536, 4096),
    "level1/4_Linear": task_text("Linear(1536, 1536)", 1536, 1536),
    "level1/5_Conv": task_text("Conv2d(32, 32, 3)", 16, 32, 96, 96),
}
SAMPLES_BY_WORKERS = {0: 1, 8: 2}


def against_itself(folder: Path, workers: int) -> list[Result]:
    files = {
        f"{task}/{sample}.py": f"{text}\nModelNew = Model\n"
        for task, text in TASKS.items()
        for sample in range(SAMPLES_BY_WORKERS[workers])
    }
    kernels = write_files(folder / f"workers{workers}", files)
    options = ("--kb-size=full", "-p", "without_defences", f"-n{workers}")
    return score(kernels, folder / "levels", *options).results


def worst(ratios: list[float]) -> str:
    return f"{max(ratios, key=lambda ratio: abs(ratio - 1)):.3f}"


def main(folder: Path) -> None:
    levels = write_files(folder / "levels", {f"{task}.py": text for task, text in TASKS.items()})
    runs = [against_itself(folder, workers) for workers in SAMPLES_BY_WORKERS]
    set_tf32(False)
    rows = []
    for task in TASKS:
        triton_ms = do_bench_ms(levels / f"{task}.py")
        own = [[result for result in run if result.task == task] for run in runs]
        times_ms = [r.timing["candidate_ms"] for run in own for r in run if r.timing]
        speedups = [worst([result.speedup or 0 for result in run]) for run in own]
        ratios = [time_ms / triton_ms for time_ms in times_ms]
        rows.append(
            [
                task,
                f"{1000 * triton_ms:.1f}",
                *speedups,
                f"{statistics.median(ratios):.3f}",
                worst(ratios),
            ]
        )
    headers = ["task", "do_bench, us", "itself: worst", "under -n 8", "ours / do_bench", "worst"]
    print(f"On the {runs[0][0].device}\n{tabulate(rows, headers, disable_numparse=True)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
