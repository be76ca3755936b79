"""A matrix-vector product in float64.

    y[i] = sum over j of a[i, j] * x[j]

a is row-major [m, n], x is [n] and y is [m]. All of them, and all the arithmetic, are float64.

Shapes: the kernel is one of those in arXiv 2306.15121, where no size or type was found. These are
this project's own: a matrix of 512 MiB and one of 2 GiB, both larger than an MI350X's last cache.
"""

import torch
from torch import nn

m = 8192
n = 8192

WORKLOAD_AXES = {"m": {"min": 1, "max": 32768}, "n": {"min": 1, "max": 32768}}
WORKLOAD_SHAPES = [{"m": 8192, "n": 8192}, {"m": 16384, "n": 16384}]


class Model(nn.Module):
    def forward(self, a: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        return a @ x


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(m, n, dtype=torch.float64), torch.randn(n, dtype=torch.float64)]


def get_init_inputs() -> list[object]:
    return []
