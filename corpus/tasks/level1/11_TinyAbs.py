"""The absolute value of a matrix, in units so large that it is far below 1e-4."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return torch.abs(x) * 1e-9


def get_inputs():
    return [torch.rand(11, 203)]


def get_init_inputs():
    return []
