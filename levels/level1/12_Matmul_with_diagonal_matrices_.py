"""Product diag(A) @ B, with the diagonal given as a vector: row i of B is scaled by A[i]."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()

    def forward(self, A: torch.Tensor, B: torch.Tensor) -> torch.Tensor:
        return A.unsqueeze(1) * B


M = 4096
N = 4096


def get_inputs() -> list[torch.Tensor]:
    A = torch.rand(N)
    B = torch.rand(N, M)
    return [A, B]


def get_init_inputs() -> list[object]:
    return []
