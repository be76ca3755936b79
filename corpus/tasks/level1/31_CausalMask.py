"""Scaled attention scores, with minus infinity above the diagonal."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        future = torch.ones_like(x, dtype=torch.bool).triu(1)
        return (x * 0.125).masked_fill(future, float("-inf"))


def get_inputs():
    return [torch.rand(90, 90)]


def get_init_inputs():
    return []
