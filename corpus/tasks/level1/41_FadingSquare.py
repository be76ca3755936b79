"""The squares of rows whose scales span four powers of ten."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return x * x


def get_inputs():
    return [torch.rand(8, 512) * torch.logspace(0, -4, 8)[:, None]]


def get_init_inputs():
    return []
