"""A float32 matrix product, long enough for rounding errors to average out on positive inputs."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, a, b):
        return a @ b


def get_inputs():
    return [torch.rand(45, 1000), torch.rand(1000, 50)]


def get_init_inputs():
    return []
