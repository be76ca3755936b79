"""Product of a matrix and a scalar."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()

    def forward(self, A: torch.Tensor, s: float) -> torch.Tensor:
        return A * s


M = 65536
N = 16384


def get_inputs() -> list[torch.Tensor | float]:
    A = torch.rand(M, N)
    s = 3.14
    return [A, s]


def get_init_inputs() -> list[object]:
    return []
