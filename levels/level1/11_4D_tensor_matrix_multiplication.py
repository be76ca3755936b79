"""Contraction of the last axis of a 4D tensor with the first axis of a matrix."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()

    def forward(self, A: torch.Tensor, B: torch.Tensor) -> torch.Tensor:
        return torch.einsum("bijl,lk->bijk", A, B)


b = 8
i = 256
j = 512
l = 256  # noqa: E741
k = 768


def get_inputs() -> list[torch.Tensor]:
    A = torch.rand(b, i, j, l)
    B = torch.rand(l, k)
    return [A, B]


def get_init_inputs() -> list[object]:
    return []
