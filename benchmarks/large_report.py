"""How long a leaderboard and a report of 10,000 made-up rows take, in Chromium too."""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from kernelbench_amd.results import read_results
from kernelbench_amd.runs.run_plan import write_source

REPOSITORY = Path(__file__).resolve().parent.parent
RUNS, TASKS, SAMPLES = 4, 250, 10


@contextmanager
def timed(what: str) -> Iterator[None]:
    started = time.monotonic()
    yield
    print(f"{what:34} {time.monotonic() - started:5.2f} s", flush=True)


def write_runs(root: Path) -> None:
    """Copies of the published rows, each with a source of its own."""
    published = read_results(REPOSITORY / "results/examples-nvidia-h100/results.jsonl")
    models = [result.to_row() for result in published if result.speedup]
    sources = [path.read_text() for path in REPOSITORY.glob("examples/kernels/*/*.py")]
    choose = random.Random(0).choice
    for run in range(RUNS):
        (folder := root / f"run{run}").mkdir(parents=True)
        lines = []
        for item in range(TASKS * SAMPLES):
            task, digest = f"level{item % TASKS // 100 + 1}/{item % TASKS}_Task", f"{item:x}"
            own = {"task": task, "submission": f"{item}.py", "submission_digest": digest}
            lines.append(json.dumps(choose(models) | own | {"task_digest": None}) + "\n")
            write_source(folder, digest, {"kernel.py": f"# {item}\n{choose(sources)}"})
        (folder / "results.jsonl").write_text("".join(lines))


def main(folder: Path) -> None:
    write_runs(folder / "runs")
    for command in ("leaderboard", "report"):
        with timed(command):
            program = [Path(sys.executable).with_name("kernelbench-amd"), command, "runs"]
            subprocess.run(list(map(str, program)), cwd=folder, check=True, capture_output=True)
    print(f"The page is {(folder / 'report.html').stat().st_size / 1e6:.1f} MB.")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        with timed("opening it, with the charts drawn"):
            page.goto((folder / "report.html").as_uri())
            page.wait_for_selector("body[data-charts=drawn]")
        with timed("sorting"):
            page.click("#items th.speedup")
        with timed("filtering"):
            page.fill("#search", "level2")
        with timed("choosing a level, with the charts"):
            page.click(".levels [value=level2]")
            page.wait_for_selector("body[data-charts=drawn]")
        with timed("opening an item"):
            page.click("#items td.task")
            page.wait_for_selector("pre.source")
        with timed("comparing it with another"):
            page.click(".others li:last-child > a:last-child")
            page.wait_for_selector(".diff")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
