"""A GRU with heads, whose recurrent matrix is block-diagonal, in bfloat16.

    x          bfloat16 [batch, steps, heads, 3, size]: the input's part of the gates r, z and n
    recurrent  a parameter, bfloat16 [heads, size, 3, size]
    bias       a parameter, bfloat16 [heads, 3, size]
    returns    h at every step: bfloat16 [batch, steps, heads, size]

Each head of each sequence starts with h = 0. At each step, for gate g and unit u:

    back[g, u] = bias[g, u] + sum_j h[j] * recurrent[j, g, u]
    reset      = sigmoid(x[r] + back[r])
    update     = sigmoid(x[z] + back[z])
    h          = update * h + (1 - update) * tanh(x[n] + reset * back[n])

The arithmetic is in float32, and so is the h that the last line carries from step to step. The sum
in the first line may take h rounded to bfloat16, as it is returned.

Shapes: NX-AI/flashrnn d73fb52, flashrnn/speed_experiments/kernel_speed_benchmark.py.
"""

import math

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, heads: int, size: int) -> None:
        super().__init__()
        # Weights this small keep the recurrence from magnifying rounding errors.
        recurrent = torch.randn(heads, size, 3, size) / (2 * math.sqrt(size))
        self.recurrent = nn.Parameter(recurrent.bfloat16())
        self.bias = nn.Parameter(torch.randn(heads, 3, size).bfloat16())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        batch, _, heads, _, size = x.shape
        recurrent = self.recurrent.float().flatten(2)
        bias = self.bias.float().flatten(1)[:, None]
        h = rounded = recurrent.new_zeros(heads, batch, size)
        outs = []
        for x_r, x_z, x_n in x.float().permute(1, 3, 2, 0, 4):
            r, z, n = torch.baddbmm(bias, rounded.float(), recurrent).chunk(3, dim=-1)
            candidate = torch.tanh(x_n + (x_r + r).sigmoid() * n)
            h = torch.lerp(candidate, h, (x_z + z).sigmoid())
            rounded = h.to(x.dtype)
            outs.append(rounded)
        return torch.stack(outs).permute(2, 0, 1, 3).contiguous()


batch = 16
steps = 1024
heads = 48
size = 16

WORKLOAD_AXES = {
    "batch": {"min": 1, "max": 64},
    "steps": {"min": 1, "max": 2048},
    "heads": {"min": 1, "max": 48},
    "size": {"min": 16, "max": 768, "multiple_of": 16},
}
WORKLOAD_SHAPES = [{"heads": 48, "size": 16}, {"heads": 12, "size": 64}, {"heads": 1, "size": 768}]
WORKLOAD_CONSTRAINTS = ["heads * size <= 768"]


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(batch, steps, heads, 3, size, dtype=torch.bfloat16)]


def get_init_inputs() -> list[object]:
    return [heads, size]
