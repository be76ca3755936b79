"""The cumulative product along rows so long that it underflows on the task's own inputs."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return torch.cumprod(x, dim=1)


def get_inputs():
    return [torch.rand(20, 1000)]


def get_init_inputs():
    return []
