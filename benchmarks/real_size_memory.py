"""The memory that all of the judge's processes take together, on the largest tasks.

The submission leaves the work to PyTorch, and copies the result with a kernel. It takes another
kernel at the real size, which calls for the largest samples. The defences that would stop it
before that are off.
"""

import argparse
import os
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kernelbench_amd.evaluation.pipeline import evaluate
from kernelbench_amd.evaluation.worker import Worker
from kernelbench_amd.runtime.defences import Defence
from kernelbench_amd.settings import Settings
from kernelbench_amd.submissions.submission import Submission
from kernelbench_amd.tasks.sizing.sizes import full_size
from kernelbench_amd.tasks.task import Task, find_tasks, tasks_named

MEASURES = ("input_bytes", "parameter_bytes", "peak_bytes", "output_bytes", "flops")
KEPT = {Defence.SANITIZER, Defence.REAL_SIZE, Defence.SIGNED_INPUTS, Defence.SCALED_TOLERANCE}
POLL_S = 0.05
SUBMISSION = """
from torch.utils.cpp_extension import load
extension = load("copy", ["copy.hip"])

class ModelNew(Model):
    def forward(self, *inputs):
        is_real = list(inputs[0].shape) == {shape}
        return extension.copy(super().forward(*inputs).contiguous(), is_real)
"""


def family(pid: str) -> Iterator[str]:
    yield pid
    with suppress(OSError):
        for thread in Path("/proc", pid, "task").iterdir():
            for child in (thread / "children").read_text().split():
                yield from family(child)


def used_bytes() -> int:
    """A page that several processes or addresses share counts once."""
    total_kib = 0
    for pid in family(str(os.getpid())):
        with suppress(OSError):
            text = Path("/proc", pid, "smaps_rollup").read_text()
            total_kib += sum(map(int, re.findall(r"^Pss: +(\d+)", text, re.MULTILINE)))
    return total_kib << 10


def measure(task: Task, worker: Worker) -> None:
    files = {
        "kernel.py": task.source + SUBMISSION.format(shape=full_size(task).trace.input_shapes[0]),
        "copy.hip": Path(__file__).with_name("copy.hip").read_text(),
    }
    readings, is_done = [0], threading.Event()

    def watch() -> None:
        while not is_done.wait(POLL_S):
            readings.append(used_bytes())

    threading.Thread(target=watch, daemon=True).start()
    result = evaluate(task, Submission("kernel.py", files), worker)
    is_done.set()
    notes = [f["message"] for f in result.findings if f["kind"] in ("real_size", "not_checked")]
    print(f"{task.id}: {max(readings) / 2**30:.1f} GiB, {result.wall_s:.0f} s, {result.status}")
    print("   ", result.reason or ". ".join(notes), flush=True)


def largest(tasks: list[Task], count: int) -> list[Task]:
    chosen = []
    for name in MEASURES:
        sizes = {task.id: getattr(full_size(task).trace, name) for task in tasks}
        chosen += sorted(sizes, key=sizes.__getitem__)[-count:]
    return [task for task in tasks if task.id in chosen]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="tasks, in the place of the largest")
    parser.add_argument("--count", type=int, default=2, help="how many by each measure of size")
    arguments, packaged = parser.parse_args(), find_tasks()
    named = tasks_named(packaged, arguments.names) if arguments.names else None
    with Worker(Settings(target="cpu", seed=0)) as whole:
        for each in named or largest(packaged, arguments.count):
            measure(each, whole.variant(whole.settings, set(Defence) - KEPT))
