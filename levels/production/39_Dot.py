"""The dot product in float64: sum_i x[i] * y[i].

    x, y     float64 [elements]
    returns  a float64 tensor with no axes

The sum is in float64, in any order.

Size: UoB-HPC/BabelStream 0186185, src/main.cpp.
"""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return torch.dot(x, y)


elements = 2**25

WORKLOAD_AXES = {"elements": {"min": 1, "max": 2**27}}
WORKLOAD_SHAPES = [{"elements": 2**25}]


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(elements, dtype=torch.float64), torch.randn(elements, dtype=torch.float64)]


def get_init_inputs() -> list[object]:
    return []
