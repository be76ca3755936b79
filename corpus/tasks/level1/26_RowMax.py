"""The maximum of each row."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return x.amax(dim=1)


def get_inputs():
    return [torch.rand(50, 777)]


def get_init_inputs():
    return []
