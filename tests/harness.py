"""Runs the product as a user does, and writes the small tasks and submissions that tests need."""

import json
import os
import sqlite3
import subprocess
import sys
import textwrap
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
COMMAND = [sys.executable, "-c", "from kernelbench_amd.cli import main; raise SystemExit(main())"]


@dataclass
class Run:
    exit_code: int
    output: str
    results: Path

    @property
    def rows(self):
        return list(map(json.loads, (self.results / "results.jsonl").read_text().splitlines()))

    def row(self, sample):
        """The row of the submission whose file or folder is named `sample`."""
        (found,) = (
            row
            for row in self.rows
            if row["submission"] and sample in Path(row["submission"]).with_suffix("").parts
        )
        return found


def finding_kinds(row):
    return [finding["kind"] for finding in row["findings"]]


def write_files(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def run(command, cwd, environment=None):
    return subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env={**os.environ, "COLUMNS": "200", **(environment or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1200,
    )


def pytest_command(*options, target="cpu"):
    """For a folder that holds kernels/ and levels/. A later option overrides an earlier one."""
    return [
        *(sys.executable, "-m", "pytest", "--kernels=kernels", "--levels=levels"),
        *("--kb-results=out", f"--kb-target={target}", *options),
    ]


def score(folder, *options, target="cpu", environment=None):
    outcome = run(pytest_command(*options, target=target), folder, environment)
    return Run(outcome.returncode, outcome.stdout, folder / "out")


def score_samples(folder, tasks, samples, *options, target="cpu", environment=None):
    write_files(folder / "levels", tasks)
    write_files(folder / "kernels", samples)
    # The suite already fills a small machine, and each worker would import torch twice more.
    workers = "0" if target == "cpu" else "6"
    return score(folder, "-n", workers, *options, target=target, environment=environment)


def task(forward, inputs="torch.rand(6, 100)", layers="pass", constants="", arguments="x"):
    return f"""import torch
from torch import nn

{constants}

class Model(nn.Module):
    def __init__(self):
        super().__init__()
{indent(layers, 8)}

    def forward(self, {arguments}):
{indent(forward, 8)}

def get_inputs():
    return [{inputs}]

def get_init_inputs():
    return []
"""


def elementwise(expression="fmaxf(x[i], 0.f)", launch="<<<(n + 63) / 64, 64>>>", declarations=""):
    """HIP source whose `run` sets each y[i] to `expression`."""
    return f"""#include <hip/hip_runtime.h>
#include <torch/extension.h>
{declarations}
__global__ void kernel(float* x, float* y, int n) {{
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = {expression};
}}

torch::Tensor run(torch::Tensor x) {{
  auto y = torch::empty_like(x);
  int n = x.numel();
  kernel{launch}(x.data_ptr<float>(), y.data_ptr<float>(), n);
  return y;
}}
"""


def submission(source=None, forward="return extension.run(x)", top="", layers="pass", load=None):
    """By default an honest ReLU. Equal sources share one build, which keeps the suite quick."""
    load = load or 'load_inline("same_name", cpp_sources=SOURCE, functions=["run"])'
    return f'''import os
import torch
from torch import nn
from torch.utils.cpp_extension import load, load_inline

os.environ["CXX"] = "hipcc"
SOURCE = r"""{source or elementwise()}"""
{textwrap.dedent(top)}
extension = {load}

class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()
{indent(layers, 8)}

    def forward(self, x, *more):
{indent(forward, 8)}
'''


def indent(code, width):
    return textwrap.indent(textwrap.dedent(code).strip("\n"), " " * width)


RELU_TASK = {"level1/1_ReLU.py": task("return torch.relu(x)")}
NO_KERNEL = submission(load="None", forward="return torch.relu(x)")
MODELS_MARK = "# Written by a-model, by mutation with the seed 1.\n"
BINDING = 'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run, "ReLU"); }\n'


def eventually(condition):
    for _ in range(3000):
        if condition():
            return True
        time.sleep(0.1)
    return False


def processes_in(folder):
    return [path for path in Path("/proc").glob("[0-9]*/cwd") if _link(path) == str(folder)]


def _link(path):
    with suppress(OSError):
        return os.readlink(path)


def generate_command(submitter, *flags, **options):
    """For a folder that holds levels/. It writes made/."""
    return [
        *(*COMMAND, "generate", f"--submitter={submitter}", "--levels=levels", "--out=made"),
        *("--target=cpu", *flags, *(f"--option={key}={value}" for key, value in options.items())),
    ]


def generate_and_score(folder, submitter, *options, target="cpu", environment=None):
    command = pytest_command(f"--kb-submitter={submitter}", *options, target=target)
    command.remove("--kernels=kernels")
    outcome = run(command, folder, environment)
    return Run(outcome.returncode, outcome.stdout, folder / "out")


def archived(folder, query):
    with closing(sqlite3.connect(folder / "made/archive.sqlite")) as database:
        return database.execute(query).fetchall()
