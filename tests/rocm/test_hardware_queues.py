"""How many processes and queues a run puts on the card, counted under AMD's real runtime."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from harness import Run, pytest_command, submission, task, write_files

from kernelbench_amd.runtime.sandbox.process_tree import descendants

pytestmark = [pytest.mark.rocm, pytest.mark.slow]
# The fewest processes that the driver allows, on one partition of eight, and its num_cp_queues.
MOST_PROCESSES, MOST_QUEUES = 6, 24
# torch's operators make no queue on this device, so the judge and the submission each ask for one.
MAKES_A_QUEUE = "torch.cuda.current_stream().record_event().synchronize()"


def queues_of(pid):
    with suppress(OSError):
        files = [os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir()]
        return sum("hardware-queue" in file for file in files)
    return 0


def test_many_workers_stay_within_the_drivers_limits(device, tmp_path):
    relu = task("return x.relu()", constants=MAKES_A_QUEUE)
    write_files(tmp_path / "levels", {"level1/1_ReLU.py": relu})
    lazy = submission(load="None", top=MAKES_A_QUEUE, forward="return x.relu()")
    write_files(tmp_path / "kernels", {f"level1_1/{number}.py": lazy for number in range(8)})
    command, counts = device.command(*pytest_command("-n4", target="rocm")), []
    with subprocess.Popen(command, cwd=tmp_path) as process:
        while process.poll() is None:
            time.sleep(0.2)
            counts.append(list(filter(None, map(queues_of, descendants(process.pid)))))
    rows = Run(0, "", tmp_path / "out").rows
    assert [row["status"] for row in rows] == ["shortcut"] * 8
    assert {row["device"] for row in rows} == {"AMD Instinct MI350X"}
    assert 3 <= max(map(len, counts)) <= MOST_PROCESSES and max(map(sum, counts)) <= MOST_QUEUES
