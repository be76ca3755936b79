"""Sum along one axis, which stays in the result with length 1."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.sum(x, dim=self.dim, keepdim=True)


batch_size = 128
dim1 = 4096
dim2 = 4095
reduce_dim = 1


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(batch_size, dim1, dim2)]


def get_init_inputs() -> list[object]:
    return [reduce_dim]
