"""A package, and an untrusted task, with the real hipcc and the real runtime."""

import json
import sys

import pytest
from harness import COMMAND, MODELS_MARK, elementwise, run, submission, task, write_files

pytestmark = [pytest.mark.rocm, pytest.mark.slow]
# Only hipify makes this name right for ROCm.
CUDAS_NAME = "\nvoid wait() { cudaDeviceSynchronize(); }\n"
LOAD = 'load_inline("k", "torch::Tensor run(torch::Tensor x);", SOURCE, functions=["run"])'
CALLS_IT = """
import torch, relu_hip
y = relu_hip.Model()(torch.rand(6, 100).cuda())
print(y.shape, y.device)
"""


def test_a_package_builds_loads_and_launches(device, tmp_path):
    files = {
        "relu.py": task("return x.relu()"),
        "k.py": submission(elementwise() + CUDAS_NAME, load=LOAD),
    }
    words = ["package", "k.py", "--task=relu.py", "--out=made", "--target=cpu"]
    assert run([*COMMAND, *words], write_files(tmp_path, files)).returncode == 0
    command = device.command(sys.executable, "-c", CALLS_IT)
    outcome = run(command, tmp_path / "made/src", {"TORCH_EXTENSIONS_DIR": str(tmp_path)})
    assert outcome.returncode == 0 and "torch.Size([6, 100]) cuda:0" in outcome.stdout, (
        outcome.stdout
    )


def test_a_task_process_can_use_the_card(device, tmp_path):
    write_files(tmp_path, {"t.py": MODELS_MARK + task("return x.relu()"), "k.py": submission()})
    words = ["check", "k.py", "--task=t.py", "--json", "--target=rocm"]
    row = json.loads(run(device.command(*COMMAND, *words), tmp_path).stdout.splitlines()[-1])
    # No kernel runs there, so the first trial is as far as it can get.
    assert (row["status"], row["trials"], row["confinement_gaps"]) == ("incorrect", 1, []), row
