"""Whether the time for a submission and the judge's memory stay flat from 100 to 1,000."""

import sys
import tempfile
from pathlib import Path

from workloads import relu_submission, score, task_text, write_files

COUNTS = (1, 100, 1000)


def main(folder: Path) -> None:
    levels = write_files(folder / "levels", {"level1/1_ReLU.py": task_text("ReLU()", 256, 256)})
    for count in COUNTS:
        # The files differ and the kernels do not, so the first run makes the only build.
        files = {f"level1/1_ReLU/{n}.py": f"# {n}\n{relu_submission('')}" for n in range(count)}
        run = score(write_files(folder / f"count{count}", files), levels, *sys.argv[1:])
        print(
            f"{count:5} submissions on the {run.results[0].device}: {run.wall_s / count:.3f} s "
            f"each, and the judge's peak is {run.peak_bytes >> 20} MiB",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
