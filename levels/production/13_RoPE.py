"""Rotary position embedding (RoPE), in bfloat16.

    x         bfloat16 [batch, heads, length, head_dim]
    cos, sin  bfloat16 [length, head_dim / 2]
    returns   bfloat16, in the shape of x

Number d of a head's first half is paired with number d of its second half. For token t:

    out[d]        = x[d] * cos[t, d] - x[d + half] * sin[t, d]
    out[d + half] = x[d + half] * cos[t, d] + x[d] * sin[t, d]

The arithmetic is in float32, and the result is rounded once. The tables are those of `length`
consecutive positions, which need not start at 0.

Shapes: HazyResearch/HipKittens f09e968, kernels/rotary/test_python.py.
"""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
        first, second = x.float().chunk(2, dim=-1)
        rotated = torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1)
        return rotated.to(x.dtype)


batch = 16
heads = 16
length = 2048
head_dim = 128

WORKLOAD_AXES = {
    "batch": {"min": 1, "max": 16},
    "heads": {"min": 1, "max": 64},
    "length": {"min": 1, "max": 8192},
    "head_dim": {"values": [64, 128, 256]},
}
WORKLOAD_SHAPES = [{"batch": 16, "heads": 16, "length": 2048, "head_dim": 128}]


def get_inputs() -> list[torch.Tensor]:
    x = torch.randn(batch, heads, length, head_dim, dtype=torch.bfloat16)
    positions = torch.randint(4096, (1,)) + torch.arange(length)
    angles = positions[:, None] * 10000.0 ** (-torch.arange(0, head_dim, 2) / head_dim)
    return [x, angles.cos().bfloat16(), angles.sin().bfloat16()]


def get_init_inputs() -> list[object]:
    return []
