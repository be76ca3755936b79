"""ReLU of a matrix."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return torch.relu(x)


def get_inputs():
    return [torch.rand(37, 515)]


def get_init_inputs():
    return []
