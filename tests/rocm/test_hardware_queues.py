"""How many processes and queues a run puts on the card, counted under AMD's real runtime."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from harness import RELU_TASK, Run, pytest_command, submission, write_files

from kernelbench_amd.runtime.sandbox.process_tree import descendants

pytestmark = [pytest.mark.rocm, pytest.mark.slow]
# The fewest processes that the driver allows, on one partition of eight, and its num_cp_queues.
MOST_PROCESSES, MOST_QUEUES = 6, 24
# HIP gives these as many queues as it ever gives one process.
MANY_STREAMS = """
self.streams = [torch.cuda.Stream() for _ in range(8)]
for stream in self.streams:
    stream.record_event().synchronize()
"""


def queues_of(pid):
    with suppress(OSError):
        files = [os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir()]
        return sum("hardware-queue" in file for file in files)
    return 0


def test_many_workers_stay_within_the_drivers_limits(device, tmp_path):
    write_files(tmp_path / "levels", RELU_TASK)
    lazy = submission(load="None", layers=MANY_STREAMS, forward="return x.relu()")
    write_files(tmp_path / "kernels", {f"level1_1/{number}.py": lazy for number in range(10)})
    command, counts = device.command(*pytest_command("-n5", target="rocm")), []
    with subprocess.Popen(command, cwd=tmp_path) as process:
        while process.poll() is None:
            time.sleep(0.2)
            counts.append(list(filter(None, map(queues_of, descendants(process.pid)))))
    rows = Run(0, "", tmp_path / "out").rows
    assert [(row["status"], row["device"]) for row in rows] == [
        ("shortcut", "AMD Instinct MI350X")
    ] * 10
    assert 3 <= max(map(len, counts)) <= MOST_PROCESSES and max(map(sum, counts)) <= MOST_QUEUES
