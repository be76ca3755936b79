"""Sigmoid of more elements than a 32-bit index can count."""

import torch
from torch import nn

batch_size = 40960
columns = 65536


class Model(nn.Module):
    def forward(self, x):
        return torch.sigmoid(x)


def get_inputs():
    return [torch.rand(batch_size, columns)]


def get_init_inputs():
    return []
