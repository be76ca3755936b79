"""The time from saving a file to its verdict, under `check --watch` on the cpu target."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples"
BINDING = 'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &relu); }\n'
RELU = Path(__file__).with_name("relu.hip").read_text() + BINDING
SOFTMAX = (EXAMPLES / "kernels/level1/23_Softmax.py").read_text()
EDITS = [
    ("level1/19_ReLU", RELU, "passed"),
    ("level1/19_ReLU", RELU.replace("v.w, 0.f", "v.z, 0.f"), "incorrect"),
    ("level1/19_ReLU", RELU.replace("return;", "return"), "compile_error"),
    ("level1/23_Softmax", SOFTMAX, "passed"),
]
REPEATS = 9


def latencies_s(task: str, source: str, status: str) -> list[float]:
    is_python = "ModelNew" in source
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, f"kernel.{'py' if is_python else 'hip'}")).write_text(source)
        command = [Path(sys.executable).with_name("kernelbench-amd"), "check", path, "--watch"]
        flags = [f"--task={task}", "--json", "--kb-target=cpu"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([*command, *flags], **pipes) as watching:  # type: ignore[call-overload]
            watching.stdout.readline()
            times_s = []
            for _ in range(REPEATS):
                time.sleep(0.5)
                # With the comment, no build of it is cached.
                started_s = time.monotonic()
                path.write_text(source.replace("__global__", f"/* {uuid.uuid4()} */ __global__"))
                assert json.loads(watching.stdout.readline())["status"] == status
                times_s.append(time.monotonic() - started_s)
            watching.terminate()
    return times_s


def main() -> None:
    print(f"{REPEATS} edits each, on {os.cpu_count()} cores:")
    for task, source, status in EDITS:
        times_s = latencies_s(task, source, status)
        median_s, worst_s = statistics.median(times_s), max(times_s)
        print(f"{task:18} {status:14} median {median_s:.2f} s, worst {worst_s:.2f} s")


if __name__ == "__main__":
    main()
