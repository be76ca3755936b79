"""The mean squared error between two matrices."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, predictions, targets):
        return torch.mean((predictions - targets) ** 2)


def get_inputs():
    return [torch.rand(29, 301), torch.rand(29, 301)]


def get_init_inputs():
    return []
