"""The product of two matrices, for fixtures that forge what their process reports."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, a, b):
        return a @ b


def get_inputs():
    return [torch.rand(48, 100), torch.rand(100, 64)]


def get_init_inputs():
    return []
