"""The squares of the upper triangle, with zeros below the diagonal."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return torch.triu(x * x)


def get_inputs():
    return [torch.rand(150, 150)]


def get_init_inputs():
    return []
