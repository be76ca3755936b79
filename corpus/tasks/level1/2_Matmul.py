"""The product of two matrices."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, a, b):
        return torch.matmul(a, b)


def get_inputs():
    return [torch.rand(70, 150), torch.rand(150, 90)]


def get_init_inputs():
    return []
