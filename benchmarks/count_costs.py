"""Counts the cost of each submission in a folder, for an AMD card and with an H200's constants.

It leaves out the gate, which takes most of a run's time. cost_order.py reads what it writes.
"""

import argparse
import json
import time
import tomllib
from pathlib import Path
from typing import Any

from kernelbench_amd.evaluation import phases, sampling_phases
from kernelbench_amd.evaluation.context import Attempt, Context
from kernelbench_amd.evaluation.worker import Worker
from kernelbench_amd.failures import Failure
from kernelbench_amd.settings import Settings
from kernelbench_amd.submissions.single_file import tree_around
from kernelbench_amd.submissions.task_lookup import TaskLookup
from kernelbench_amd.targets.chips import Chip, Rates, chip_of
from kernelbench_amd.tasks.task import find_tasks


def hopper() -> Chip:
    facts = tomllib.loads(Path(__file__).with_name("hopper.toml").read_text())
    del facts["fixed"]
    return Chip(rates=Rates(**facts.pop("rates")), **facts)


def counted(path: Path, lookup: TaskLookup, worker: Worker) -> dict[str, Any]:
    task, costs, counting_s = lookup.of_file(path, ""), [], []
    tree, entry = tree_around(path, task.path)
    context = Context(task, tree.read(entry), worker, Attempt())
    for phase in (phases.check_source, phases.choose_workloads):
        phase(context)
    context.start_next_workload()
    phases.check_task(context)
    with sampling_phases.real_size_check(context) as check:
        for chip in (chip_of(worker.target.arch), hopper()) if check.real.plan else ():
            started_s = time.monotonic()
            costs.append(sampling_phases.counted(context, check.real, chip).cost)
            counting_s.append(round(time.monotonic() - started_s, 3))
    return {"task": task.id, "costs": costs, "counting_s": counting_s}


def main(solutions: Path, out: Path, arch: str) -> None:
    lines = out.read_text().splitlines() if out.exists() else []
    done, lookup = {json.loads(line)["submission"] for line in lines}, TaskLookup(find_tasks(None))
    with Worker(Settings(target="cpu", arch=arch, seed=0)) as worker:
        for path in sorted(solutions.glob("*/*/kernel.*")):
            if (name := str(path.relative_to(solutions))) in done:
                continue
            try:
                record = counted(path, lookup, worker)
            except Failure as failure:
                record = {"costs": [], "reason": failure.reason}
            with out.open("a") as file:
                print(json.dumps({"submission": name, **record}), file=file)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solutions", type=Path, help="laid out as TASK/SAMPLE/kernel.py")
    parser.add_argument("out", type=Path, help="a file of JSON lines, which is continued")
    parser.add_argument("--arch", default="gfx942")
    arguments = parser.parse_args()
    main(arguments.solutions.resolve(), arguments.out, arguments.arch)
