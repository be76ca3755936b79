"""Exclusive running sum along one axis: each result adds up only the elements before it."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        zeros = torch.zeros_like(x.narrow(self.dim, 0, 1))
        all_but_last = x.narrow(self.dim, 0, x.size(self.dim) - 1)
        sums = torch.cumsum(all_but_last, dim=self.dim)
        return torch.cat([zeros, sums], dim=self.dim)


batch_size = 32768
input_shape = (32768,)
dim = 1


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(batch_size, *input_shape)]


def get_init_inputs() -> list[object]:
    return [dim]
