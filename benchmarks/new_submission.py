"""A new submission's whole judgement on the cpu target, against a stock `load_inline` build.

The stock build has no GPU compiler to call here, so it is given only the host half of the same
work: torch's headers and one bound function, compiled by the system's C++ compiler.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from kernelbench_amd.results import Status, read_results

EXAMPLE = Path(__file__).parent.parent / "examples/kernels/level1/19_ReLU.py"
REPEATS = 3
STOCK_BUILD = """
import sys, time
from torch.utils.cpp_extension import load_inline
started = time.monotonic()
load_inline("stock", open(sys.argv[1]).read(), functions=["relu"], build_directory=sys.argv[2])
print(time.monotonic() - started)
"""


def stock_build_s() -> float:
    source = Path(__file__).with_name("host_only_relu.cpp")
    # torch looks for ninja on PATH.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", STOCK_BUILD, str(source), folder]
        return float(subprocess.check_output(command, env={**os.environ, "PATH": path}))


def judgement_s() -> tuple[float, float]:
    """The item's own time, and that of the whole command, which also starts pytest and torch."""
    with tempfile.TemporaryDirectory() as folder:
        never_built = EXAMPLE.read_text().replace("__global__", f"/* {uuid.uuid4()} */ __global__")
        Path(folder, EXAMPLE.name).write_text(never_built)
        command = [sys.executable, "-m", "pytest", "--kernels=.", "--kb-target=cpu", "-k19_ReLU"]
        started = time.monotonic()
        subprocess.run([*command, "--kb-results=out"], cwd=folder, check=True, capture_output=True)
        command_s = time.monotonic() - started
        (result,) = read_results(Path(folder, "out/results.jsonl"))
        assert result.status == Status.PASSED
        return result.wall_s, command_s


def main() -> None:
    judgement_s()  # The first in a cache also sizes the task and checks its health.
    rounds = [(stock_build_s(), *judgement_s()) for _ in range(REPEATS)]
    stock, item, command = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"Medians of {REPEATS}, on {os.cpu_count()} cores:")
    print(f"stock load_inline, build only  {stock:6.2f} s")
    print(f"new submission, fully judged   {item:6.2f} s  ({item / stock:.3f} of the build)")
    print(f"  with the command's start-up  {command:6.2f} s  ({command / stock:.3f} of the build)")


if __name__ == "__main__":
    main()
