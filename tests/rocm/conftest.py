import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from harness import RELU_TASK, write_files
from software_device import set_up
from software_device.packages import PackagesGone

from kernelbench_amd.submissions.submission import Submission
from kernelbench_amd.tasks.task import find_tasks


@pytest.fixture(scope="session")
def device():
    try:
        return set_up()
    except PackagesGone as gone:
        pytest.skip(f"{gone}. Name newer packages in tests/rocm/software_device/packages.py.")


@pytest.fixture(scope="session")
def first_calls(tmp_path_factory):
    """By name, what first_call.py saw of each job. With no `device`, it is on the cpu target.

    A job is a task with a submission, or the text of a submission for a ReLU.
    """

    def run(jobs, device=None, processes=1, **options):
        folder = tmp_path_factory.mktemp("calls")
        (relu,) = find_tasks(write_files(folder / "levels", RELU_TASK))
        pairs = [
            (name, (relu, Submission("k.py", {"k.py": job})) if isinstance(job, str) else job)
            for name, job in jobs.items()
        ]
        running = []
        for index in range(processes):
            (folder / f"{index}.jobs").write_bytes(pickle.dumps(dict(pairs[index::processes])))
            script = Path(__file__).with_name("first_call.py")
            words = [sys.executable, script, f"{index}.jobs", f"{index}.jsonl"]
            command = device.command(*words, "rocm", **options) if device else [*words, "cpu"]
            running.append(subprocess.Popen(command, cwd=folder))
        assert [process.wait() for process in running] == [0] * processes
        lines = (line for path in folder.glob("*.jsonl") for line in path.read_text().splitlines())
        return {seen["name"]: seen for seen in map(json.loads, lines)}

    return run
