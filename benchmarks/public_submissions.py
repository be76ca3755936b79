"""Scores a sample of a folder of submissions at full size: how quickly, and how they are timed."""

import argparse
import os
import random
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from workloads import score

from kernelbench_amd.results import MeasuredBy, Status
from kernelbench_amd.tasks.task import packaged_folder

SEED = 16


def main(source: Path, count: int, folder: Path) -> None:
    files = sorted(str(path.relative_to(source)) for path in source.glob("*/*/kernel.py"))
    shuffled = random.Random(SEED).sample(files, len(files))
    kernels = folder / "kernels"
    # The packaged tasks have three levels.
    for name in [name for name in shuffled if re.match("level[123]_", name)][:count]:
        shutil.copytree((source / name).parent, (kernels / name).parent)
    options = ("--kb-size=full", f"-n{os.cpu_count()}")
    run = score(kernels, packaged_folder("levels"), *options, must_pass=False)
    passed = [result for result in run.results if result.status == Status.PASSED]
    replayed = sum(result.measured_by == MeasuredBy.REPLAY for result in passed)
    print(f"On the {run.results[0].device}: {dict(Counter(r.status.value for r in run.results))}")
    hourly = 3600 * len(run.results) / run.wall_s
    print(f"{len(run.results)} in {run.wall_s:.0f} s, or {hourly:.0f} an hour")
    print(f"{replayed} of the {len(passed)} that passed were replayed")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solutions", type=Path, help="laid out as TASK/SAMPLE/kernel.py")
    parser.add_argument("--sample", type=int, default=100, help="how many to score")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(arguments.solutions, arguments.sample, (arguments.keep or Path(temporary)).resolve())
