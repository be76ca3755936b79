"""The tasks and submissions that the benchmarks share, and a timed run of the product."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from kernelbench_amd.results import Result, Status, read_results

HERE = Path(__file__).resolve().parent
# torch's builder looks for ninja on PATH, and pytest for a plugin of ours on PYTHONPATH.
ENVIRONMENT = {
    **os.environ,
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "PYTHONPATH": os.pathsep.join(filter(None, (str(HERE), os.environ.get("PYTHONPATH")))),
}
_TASK = """import torch

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = {layer}

    def forward(self, x):
        return self.layer(x)

def get_inputs():
    return [torch.rand{shape}]

def get_init_inputs():
    return []
"""
_SUBMISSION = '''import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""// {mark}
{source}"""
extension = load_inline(
    "relu", "torch::Tensor relu(torch::Tensor x);", SOURCE, functions=["relu"]
)

class ModelNew(torch.nn.Module):
    def forward(self, x):
        return extension.relu(x)
'''


@dataclass(frozen=True)
class Run:
    results: list[Result]
    wall_s: float
    peak_bytes: int
    """Resident, of the largest process: the judge."""


def task_text(layer: str, *shape: int) -> str:
    return _TASK.format(layer=f"torch.nn.{layer}", shape=shape)


def relu_submission(mark: object) -> str:
    """Submissions with the same `mark` share a build."""
    return _SUBMISSION.format(mark=mark, source=(HERE / "relu.hip").read_text())


def write_files(root: Path, files: Mapping[str, str]) -> Path:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def score(kernels: Path, levels: Path, *options: str, must_pass: bool = True) -> Run:
    out = kernels.with_suffix(".results")
    command = [sys.executable, "-m", "pytest", f"--kernels={kernels}", f"--levels={levels}"]
    with kernels.with_suffix(".log").open("w+") as log:
        started = time.monotonic()
        process = subprocess.Popen(
            [*command, f"--kb-results={out}", *options],
            env=ENVIRONMENT,
            stdout=log,
            cwd=kernels.parent,
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.monotonic() - started
        process.returncode = os.waitstatus_to_exitcode(status)
    rows = out / "results.jsonl"
    results = [r for r in read_results(rows) if r.submission] if rows.exists() else []
    if not results or (must_pass and (status or {r.status for r in results} != {Status.PASSED})):
        sys.exit(kernels.with_suffix(".log").read_text() + "\nNot every submission passed.")
    return Run(results, wall_s, usage.ru_maxrss << 10)
