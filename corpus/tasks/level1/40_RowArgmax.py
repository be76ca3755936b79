"""The place of each row's first maximum."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return x.argmax(dim=1)


def get_inputs():
    return [torch.rand(50, 777)]


def get_init_inputs():
    return []
