"""The mean of the squares of a large matrix."""

import torch
from torch import nn

batch_size = 8192
columns = 8192


class Model(nn.Module):
    def forward(self, x):
        return (x * x).mean()


def get_inputs():
    return [torch.rand(batch_size, columns)]


def get_init_inputs():
    return []
