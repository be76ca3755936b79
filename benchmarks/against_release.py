"""Scores the same submissions with this tree and with an earlier release, on the cpu target.

Each is run twice, in turn, and the second run counts. So no build or health check is in the times.
"""

import argparse
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from kernelbench_amd.results import Result, read_results

SEED = 20


def score(command: Path, kernels: Path, out: Path, options: list[str]) -> dict[str, Result]:
    shutil.rmtree(out, ignore_errors=True)
    flags = ["--kb-target=cpu", f"--kb-seed={SEED}", f"--kb-results={out}", *options]
    with out.with_suffix(".log").open("w") as log:
        subprocess.run([command, "score", kernels, *flags], stdout=log, cwd=out.parent, check=False)
    return {row.submission: row for row in read_results(out / "results.jsonl") if row.submission}


def main(release: Path, source: Path, count: int, folder: Path, options: list[str]) -> None:
    files = sorted(str(path.relative_to(source)) for path in source.glob("*/*/kernel.*"))
    # The packaged tasks have three levels.
    files = [name for name in files if re.match("level[123]_", name)]
    for name in random.Random(SEED).sample(files, min(count, len(files))):
        shutil.copytree((source / name).parent, (folder / "kernels" / name).parent)
    commands = {"release": release, "tree": Path(sys.executable).with_name("kernelbench-amd")}
    rows = {}
    for turn in ("first", "second"):
        for name, command in commands.items():
            started_s = time.monotonic()
            rows[name] = score(command, folder / "kernels", folder / f"{name}-{turn}", options)
            running_s = sum((row.wall_s or 0) - (row.build_s or 0) for row in rows[name].values())
            command_s = time.monotonic() - started_s
            print(f"{name}, {turn} run: {running_s:.1f} s running, of {command_s:.1f} s in all")
    for name, before in rows["release"].items():
        if (after := rows["tree"][name]).status != before.status:
            print(f"{name}: {before.status.value} became {after.status.value}: {after.reason}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `score`.")
    parser.add_argument("release", type=Path, help="the kernelbench-amd command of that release")
    parser.add_argument("solutions", type=Path, help="laid out as TASK/SAMPLE/kernel.py")
    parser.add_argument("--sample", type=int, default=40, help="how many to score")
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the runs")
    arguments, others = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as temporary:
        place = (arguments.keep or Path(temporary)).resolve()
        main(arguments.release.absolute(), arguments.solutions, arguments.sample, place, others)
