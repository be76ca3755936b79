"""Takes submissions through one recorded call and its replay, and writes what was seen.

A verdict would hide that on a device that runs no kernel. It runs as a script, on any target.
"""

import json
import pickle
import sys
from contextlib import ExitStack
from pathlib import Path

import torch

from kernelbench_amd.errors import HarnessError
from kernelbench_amd.evaluation.blame import failure_from, status_of
from kernelbench_amd.evaluation.checks.distributions import OWN
from kernelbench_amd.evaluation.checks.reference import Draw, Reference
from kernelbench_amd.evaluation.worker import Worker
from kernelbench_amd.failures import Failure
from kernelbench_amd.runtime.plans.plan_file import PlanFile
from kernelbench_amd.runtime.protocol import Construct, WaveOrder
from kernelbench_amd.settings import Settings
from kernelbench_amd.tasks.loading import inheritance
from kernelbench_amd.tasks.sizing.sizes import choose_size, quick_size


def observe(task, submission, worker, seen, resources):
    size = choose_size(task, "small", worker.target)
    size = (size.overrides and quick_size(task, size, keeps_rows=False)) or size
    child = resources.enter_context(worker.start_child(submission, size))
    resources.callback(child.stop)
    resources.callback(lambda: seen.update(libraries=child.libraries_built, kernels=child.kernels))
    resources.callback(lambda: seen.update(private_variables=child.private_variables))
    seen["gaps"] = child.confinement_gaps
    resources.callback(lambda: seen.update(failed_build=child.failed_build))
    child.load(*inheritance(task, size.overrides))
    seen["is_loaded"] = True
    seen["device_code"] = [code.hex() for code in child.device_code.values()]
    reference, draw = Reference(task, size, worker.target.torch_device, 0), Draw(OWN, 0, 0)
    resources.enter_context(reference.on_device())
    child.construct(Construct(reference.init_arguments, reference.weight_seed, False, None, None))
    inputs = reference.inputs(draw)
    expected = reference.run(inputs, draw)
    inputs += reference.parameters() if submission.is_bare_hip else []
    answer = child.call(inputs, expected, 0)
    seen["output"] = answer.outputs[0].flatten()[:100].tolist()
    seen |= {"launches": answer.report.launches, "notes": dict(list(child.notes))}
    place = child.export_plan()
    steps = PlanFile(child.plan_file.descriptor).read(place).steps
    seen["plan"] = [vars(step) for step in steps if step.kind == "launch"]
    replayer = worker.replay_process(child, size)
    resources.callback(replayer.stop)
    replayer.load(place)
    seen["replayed"] = replayer.run(inputs, expected, 0).report.kernels.total()
    seen["staggered_code"] = [code.hex() for code in child.staggered_code.values()]
    if child.staggered_code:
        replayer.load(place, is_staggered=True)
        replayer.run_staggered(inputs, expected, 0, WaveOrder.LAST_TO_FIRST)


def main(jobs, out, target):
    torch.set_num_threads(1)
    # A plan's host code may wait for a value that no kernel will write.
    with Worker(Settings(target=target, timeout_s=60)) as worker, open(out, "w") as lines:
        for name, job in pickle.loads(Path(jobs).read_bytes()).items():
            seen = {"name": name, "status": None, "root": worker.target.compiler.root}
            try:
                with ExitStack() as resources:
                    observe(*job, worker.on_card(), seen, resources)
            except (Failure, HarnessError) as error:
                failure = seen.get("failed_build") or failure_from(error)
                seen |= {"status": status_of(failure), "reason": failure.reason, "log": failure.log}
            print(json.dumps(seen, default=str), file=lines, flush=True)
            print(name, seen.get("reason", ""), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
