"""How long `pytest --collect-only` takes over all the packaged tasks, from start to exit."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

KERNELS = Path(__file__).parent.parent / "examples/kernels"
REPEATS = 5


def main() -> None:
    command = [sys.executable, "-m", "pytest", f"--kernels={KERNELS}", "--collect-only", "-q"]
    times_s = []
    for _ in range(REPEATS):
        started = time.monotonic()
        output = subprocess.check_output(command, text=True)
        times_s.append(time.monotonic() - started)
    items = sum(line.startswith("kernels::") for line in output.splitlines())
    print(f"{items} items collected in {statistics.median(times_s):.2f} s (median of {REPEATS})")


if __name__ == "__main__":
    main()
