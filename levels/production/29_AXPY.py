"""AXPY in float64: alpha * x + y, as a new vector.

    alpha    a Python float
    x, y     float64 [elements]
    returns  float64 [elements]

The product and the sum may be fused. x and y are not changed.

Size: UoB-HPC/BabelStream 0186185, src/main.cpp.
"""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, alpha: float, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return torch.add(y, x, alpha=alpha)


elements = 2**25
alpha = 0.4

WORKLOAD_AXES = {"elements": {"min": 1, "max": 2**27}}
WORKLOAD_SHAPES = [{"elements": 2**25}]


def get_inputs() -> list[object]:
    x = torch.randn(elements, dtype=torch.float64)
    y = torch.randn(elements, dtype=torch.float64)
    return [alpha, x, y]


def get_init_inputs() -> list[object]:
    return []
