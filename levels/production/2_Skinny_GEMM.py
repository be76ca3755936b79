"""A projection of one to four tokens while decoding, whose cost is that of reading the weight.

    y[i, j] = sum over l of x[i, l] * weight[j, l]

x is [m, k], weight is [n, k] and y is [m, n]. All are bf16 and row-major. The sum is kept in
float32, and is rounded once to the nearest bf16.

Shapes: AMD-AGI/AgentKernelArena at 8e45387 and d877fa1, tasks/hip/gemm/skinny_gemm_a16w16.
"""

import torch
from torch import nn

m = 1
n = 2560
k = 7168

WORKLOAD_AXES = {
    "m": {"min": 1, "max": 4},
    "n": {"min": 16, "max": 65536},
    "k": {"min": 8, "max": 8192, "multiple_of": 8},
}
WORKLOAD_SHAPES = [
    {"m": 1, "n": 2560, "k": 7168},
    {"m": 2, "n": 2560, "k": 7168},
    {"m": 3, "n": 16160, "k": 7168},
    {"m": 4, "n": 16160, "k": 7168},
]


class Model(nn.Module):
    def forward(self, x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        return x @ weight.T


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(m, k, dtype=torch.bfloat16), torch.randn(n, k, dtype=torch.bfloat16)]


def get_init_inputs() -> list[object]:
    return []
