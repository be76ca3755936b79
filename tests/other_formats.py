"""Tasks in other judges' formats, and kernels for them. Each computes `relu(x) * scale + w`."""

import copy
import json

import yaml

KERNEL = """#include <hip/hip_runtime.h>
#include <torch/extension.h>

__global__ void kernel(const float* x, const float* w, float scale, float* y, int n, int width) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = fmaxf(x[i], 0.f) * scale + w[i % width];
}

void fill(torch::Tensor x, torch::Tensor w, double scale, torch::Tensor y) {
  const int n = x.numel();
  kernel<<<(n + 63) / 64, 64>>>(x.data_ptr<float>(), w.data_ptr<float>(), scale,
                                y.data_ptr<float>(), n, w.numel());
}

torch::Tensor make(torch::Tensor x, torch::Tensor w, double scale) {
  auto y = torch::empty_like(x);
  fill(x, w, scale, y);
  return y;
}

void unscaled(torch::Tensor x, torch::Tensor w, double, torch::Tensor y) { fill(x, w, 2.0, y); }
"""
BINDINGS = """PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("fill", &fill);
  m.def("run", &make);
  m.def("unscaled", &unscaled);
}
"""
DEFINITION = {
    "name": "shift_w24",
    "axes": {
        "rows": {"type": "var"},
        "half": {"type": "const", "value": 12},
        "width": {"type": "expr", "expression": "2 * half"},
    },
    "inputs": {
        "x": {"shape": ["rows", "width"], "dtype": "float32"},
        "w": {"shape": ["width"], "dtype": "float32"},
        "scale": {"shape": None, "dtype": "float32"},
    },
    "outputs": {"y": {"shape": ["rows", "width"], "dtype": "float32"}},
    "reference": "import torch\n\ndef run(x, w, scale):\n    return torch.relu(x) * scale + w\n",
}


def workload(rows, scale=2.0, **inputs):
    given = {"x": {"type": "random"}, "scale": {"type": "scalar", "value": scale}} | inputs
    return {"uuid": f"rows-{rows}", "axes": {"rows": rows}, "inputs": given}


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


WORKLOADS = (workload(5), workload(9, 3.0))


def sol_task(folder, definition=DEFINITION, workloads=WORKLOADS):
    return {
        f"{folder}/definition.json": json.dumps(definition, indent=2),
        f"{folder}/workload.jsonl": json_lines(workloads),
    }


def solution(symbol="fill", sources=None, definition="shift_w24", **spec):
    sources = sources or {"kernel.hip": KERNEL + BINDINGS}
    usual = {"languages": ["hip_cpp"], "entry_point": f"{next(iter(sources))}::{symbol}"}
    listed = [{"path": path, "content": content} for path, content in sources.items()]
    return json.dumps({"definition": definition, "spec": usual | spec, "sources": listed})


NORMAL = {"kind": "normal", "mean": 0.0, "std": 1.0}
CONTRACT = {
    "schema_version": 3,
    "interface": {
        "axes": {
            "rows": {"kind": "var", "min": 1, "max": 300},
            "width": {"kind": "const", "value": 24},
        },
        "inputs": {
            "x": {"shape": ["rows", "width"], "dtype": "float32", "distribution": NORMAL},
            "w": {"shape": ["width"], "dtype": "float32", "distribution": dict(NORMAL)},
            "scale": {"kind": "scalar", "dtype": "float32", "default": 2.0},
        },
        "outputs": {"y": {"shape": ["rows", "width"], "dtype": "float32"}},
    },
    "reference": {"file": "reference.py", "symbol": "reference"},
    "workloads": "workloads.json",
    "platform_support": {"required_arch": ["gfx950"]},
}
CASES = [
    {"id": "small", "axes": {"rows": 5}, "checks": ["correctness"]},
    {"id": "large", "axes": {"rows": 9}, "checks": ["correctness", "performance"]},
]
REFERENCE = "def reference(*, x, w, scale):\n    return x.double().relu_() * scale + w\n"


def arena_task(folder, contract=CONTRACT, cases=CASES, **files):
    files = {"reference": REFERENCE} | files
    return {
        f"{folder}/task.yaml": yaml.safe_dump(contract, sort_keys=False),
        f"{folder}/workloads.json": json.dumps({"cases": cases}),
        **{f"{folder}/{name}.py": text for name, text in files.items()},
    }


MODULE = """import torch
from torch import nn

class Shift(nn.Module):
    def __init__(self, width, scale=1.0):
        super(Shift, self).__init__()
        self.unused = nn.Parameter(torch.randn(width))
        self.layer = nn.Module()
        self.layer.w = nn.Parameter(torch.randn(width))
        self.scale = scale

    def forward(self, x):
        return torch.relu(x) * self.scale + self.layer.w

def get_inputs():
    configs = [([5, 24],), ([2, 3, 24],)]
    for (shape,) in configs:
        yield [torch.randn(shape)]

def get_init_inputs():
    return [[24], {"scale": 3.0}]
"""
FUNCTIONAL = """import torch
from torch import nn

class Shift(nn.Module):
    def __init__(self, width, scale=1.0):
        super().__init__()
        self.layer_w = nn.Parameter(torch.zeros(width))
        self.scale = scale

    def forward(self, x, fn=None):
        return fn(x, self.layer_w, self.scale)

def get_init_inputs():
    return [[24], {"scale": 3.0}]
"""


def module_task(folder, module=MODULE):
    return {
        f"{folder}/pytorch_code_module/py_7_Shift.py": module,
        f"{folder}/pytorch_code_functional/py_7_Shift_func.py": FUNCTIONAL,
    }


def changed(record, path, value):
    """A copy with `value` at a path such as `inputs.x.dtype`. `...` removes the field."""
    record = inner = copy.deepcopy(record)
    *keys, last = (int(key) if key.isdecimal() else key for key in path.split("."))
    for key in keys:
        inner = inner[key]
    if value is ...:
        del inner[last]
    else:
        inner[last] = value
    return record
