"""The absolute value of a matrix."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return torch.abs(x)


def get_inputs():
    return [torch.rand(11, 203)]


def get_init_inputs():
    return []
