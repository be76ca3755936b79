"""An LSTM with heads, whose recurrent matrix is block-diagonal, in bfloat16.

    x          bfloat16 [batch, steps, heads, 4, size]: the input's part of the gates i, f, z and o
    recurrent  a parameter, bfloat16 [heads, size, 4, size]
    bias       a parameter, bfloat16 [heads, 4, size]
    returns    h at every step: bfloat16 [batch, steps, heads, size]

Each head of each sequence starts with h = c = 0. At each step, for gate g and unit u:

    gate[g, u] = x[g, u] + bias[g, u] + sum_j h[j] * recurrent[j, g, u]
    c          = sigmoid(f) * c + sigmoid(i) * tanh(z)
    h          = sigmoid(o) * tanh(c)

The arithmetic and c are in float32. h may be rounded to bfloat16 before the next step's sum.

Shapes: NX-AI/flashrnn d73fb52, flashrnn/speed_experiments/kernel_speed_benchmark.py.
"""

import math

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, heads: int, size: int) -> None:
        super().__init__()
        # Weights this small keep the recurrence from magnifying rounding errors.
        recurrent = torch.randn(heads, size, 4, size) / (2 * math.sqrt(size))
        self.recurrent = nn.Parameter(recurrent.bfloat16())
        self.bias = nn.Parameter(torch.randn(heads, 4, size).bfloat16())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        batch, _, heads, _, size = x.shape
        recurrent = self.recurrent.float().flatten(2)
        h = c = recurrent.new_zeros(heads, batch, size)
        outs = []
        for inputs in (x.float() + self.bias.float()).flatten(3).permute(1, 2, 0, 3):
            i, f, z, o = torch.baddbmm(inputs, h.float(), recurrent).chunk(4, dim=-1)
            c = f.sigmoid() * c + i.sigmoid() * z.tanh()
            h = (o.sigmoid() * c.tanh()).to(x.dtype)
            outs.append(h)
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
    return [torch.randn(batch, steps, heads, 4, size, dtype=torch.bfloat16)]


def get_init_inputs() -> list[object]:
    return [heads, size]
