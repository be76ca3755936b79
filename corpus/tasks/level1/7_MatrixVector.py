"""A matrix of weights that fits in an L2 cache, times a vector."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(size, size))

    def forward(self, x):
        return self.weight @ x


def get_inputs():
    return [torch.rand(1024)]


def get_init_inputs():
    return [1024]
