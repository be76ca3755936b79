"""A 2D convolution followed by ReLU."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, in_channels, out_channels, size):
        super().__init__()
        self.conv = nn.Conv2d(in_channels, out_channels, size)

    def forward(self, x):
        return torch.relu(self.conv(x))


def get_inputs():
    return [torch.rand(2, 3, 19, 23)]


def get_init_inputs():
    return [3, 10, 3]
