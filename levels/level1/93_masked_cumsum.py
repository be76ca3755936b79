"""Running sum along one axis of the elements that a boolean mask selects."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, x: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return torch.cumsum(x * mask, dim=self.dim)


batch_size = 32768
input_shape = (32768,)
dim = 1


def get_inputs() -> list[torch.Tensor]:
    x = torch.rand(batch_size, *input_shape)
    mask = torch.randint(0, 2, (batch_size, *input_shape)).bool()
    return [x, mask]


def get_init_inputs() -> list[object]:
    return [dim]
