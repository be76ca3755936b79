"""Dropout, a residual connection and LayerNorm, in bfloat16.

    x, residual   bfloat16 [batch, length, width]
    keep          bool [batch, length, width], the dropout's mask
    weight, bias  bfloat16 [width]
    probability   a Python float: the chance that the mask drops an element
    returns       y and total, both bfloat16 in the shape of x

    total = residual + (x / (1 - probability) where keep is true, and 0 elsewhere)
    y     = (total - mean(total)) / sqrt(variance(total) + 1e-5) * weight + bias

The arithmetic is in float32. total may be rounded to bfloat16 before it is normalised. The mean
and the variance are over the last axis, and the variance divides by width.

Shapes: HazyResearch/HipKittens f09e968, kernels/layernorm/test_python.py. Its probability of 0.01
scales x by less than the tolerance of bfloat16, so a small shape with 0.1 is listed too.
"""

import torch
from torch import nn


class Model(nn.Module):
    def forward(
        self,
        x: torch.Tensor,
        residual: torch.Tensor,
        keep: torch.Tensor,
        weight: torch.Tensor,
        bias: torch.Tensor,
        probability: float,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        total = torch.add(residual.float(), x * keep, alpha=1 / (1 - probability)).to(x.dtype)
        return nn.functional.layer_norm(total, weight.shape, weight, bias, eps=1e-5), total


batch = 16
length = 4096
width = 2048
dropped_percent = 1

WORKLOAD_AXES = {
    "batch": {"min": 1, "max": 16},
    "length": {"min": 1, "max": 4096},
    "width": {"min": 64, "max": 8192, "multiple_of": 8},
    "dropped_percent": {"values": [1, 10]},
}
WORKLOAD_SHAPES = [{"batch": 1, "dropped_percent": 10}, {"batch": 16, "dropped_percent": 1}]


def get_inputs() -> list[object]:
    shape = (batch, length, width)
    return [
        torch.randn(shape, dtype=torch.bfloat16),
        torch.randn(shape, dtype=torch.bfloat16),
        torch.randint(100, shape, dtype=torch.uint8) >= dropped_percent,
        torch.randn(width, dtype=torch.bfloat16),
        torch.randn(width, dtype=torch.bfloat16),
        dropped_percent / 100,
    ]


def get_init_inputs() -> list[object]:
    return []
