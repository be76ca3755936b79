"""A residual addition and the RMS normalisation of its sum, as between two layers of a transformer.

    total = x + residual
    y     = total / sqrt(mean(total^2) + 1e-5) * weight

The mean is over a row. x, residual and the outputs, y and total, are row-major bf16
[tokens, width]. weight is bf16 [width]. The reference rounds total to the nearest bf16 before it
normalises it, and a kernel may keep more bits there. The rest is float32, and y is rounded once.

Shapes: AMD-AGI/AgentKernelArena at d6f7c8a, tasks/torch2flydsl/fused_add_rmsnorm_kernel.
"""

import torch
from torch import nn

tokens = 128
width = 4096
eps = 1e-5

WORKLOAD_AXES = {
    "tokens": {"min": 1, "max": 8192},
    "width": {"min": 8, "max": 16384, "multiple_of": 8},
}
WORKLOAD_SHAPES = [
    {"tokens": 1, "width": 4096},
    {"tokens": 128, "width": 4096},
    {"tokens": 256, "width": 8192},
]


class Model(nn.Module):
    def forward(
        self, x: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        total = x + residual
        values = total.float()
        y = values * torch.rsqrt(values.square().mean(dim=1, keepdim=True) + eps) * weight
        return y.to(x.dtype), total


def get_inputs() -> list[torch.Tensor]:
    x, residual = (torch.randn(tokens, width, dtype=torch.bfloat16) for _ in range(2))
    return [x, residual, torch.randn(width, dtype=torch.bfloat16)]


def get_init_inputs() -> list[object]:
    return []
