"""Layer normalization, whose weight starts as ones and whose bias starts as zeros."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.ln = nn.LayerNorm(features)

    def forward(self, x):
        return self.ln(x)


def get_inputs():
    return [torch.rand(24, 700)]


def get_init_inputs():
    return [700]
