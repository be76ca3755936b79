"""The logarithm of x - 1/8, which is NaN for an eighth of the task's own inputs."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return torch.log(x - 0.125)


def get_inputs():
    return [torch.rand(29, 211)]


def get_init_inputs():
    return []
