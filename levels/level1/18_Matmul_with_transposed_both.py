"""Matrix product with both operands stored transposed."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()

    def forward(self, A: torch.Tensor, B: torch.Tensor) -> torch.Tensor:
        return torch.matmul(A.T, B.T)


M = 2048
K = 8192
N = 4096


def get_inputs() -> list[torch.Tensor]:
    A = torch.rand(K, M)
    B = torch.rand(N, K)
    return [A, B]


def get_init_inputs() -> list[object]:
    return []
