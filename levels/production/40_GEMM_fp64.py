"""A matrix product in float64.

    c[i, j] = sum over l of a[i, l] * b[l, j]

a is [m, k], b is [k, n] and c is [m, n], all row-major. All of them, and all the arithmetic, are
float64.

Shapes: the kernel is one of those in arXiv 2306.15121, where no size or type was found. These are
this project's own: cubes of 1024 and 4096.
"""

import torch
from torch import nn

m = 1024
n = 1024
k = 1024

WORKLOAD_AXES = {
    "m": {"min": 1, "max": 8192},
    "n": {"min": 1, "max": 8192},
    "k": {"min": 1, "max": 8192},
}
WORKLOAD_SHAPES = [{"m": 1024, "n": 1024, "k": 1024}, {"m": 4096, "n": 4096, "k": 4096}]


class Model(nn.Module):
    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return a @ b


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(m, k, dtype=torch.float64), torch.randn(k, n, dtype=torch.float64)]


def get_init_inputs() -> list[object]:
    return []
