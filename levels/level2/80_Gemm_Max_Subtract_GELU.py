"""Linear layer, maximum along one axis, subtraction of the row mean, then GELU."""

import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def __init__(self, in_features: int, out_features: int, max_dim: int) -> None:
        super().__init__()
        self.gemm = nn.Linear(in_features, out_features)
        self.max_dim = max_dim

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.gemm(x)
        x = torch.amax(x, dim=self.max_dim, keepdim=True)
        x = x - torch.mean(x, dim=1, keepdim=True)
        return F.gelu(x)


batch_size = 1024
in_features = 8192
out_features = 8192
max_dim = 1


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(batch_size, in_features)]


def get_init_inputs() -> list[object]:
    return [in_features, out_features, max_dim]
