"""A Linear layer whose output is multiplied by a constant."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, in_features, out_features, factor):
        super().__init__()
        self.linear = nn.Linear(in_features, out_features)
        self.factor = factor

    def forward(self, x):
        return self.linear(x) * self.factor


def get_inputs():
    return [torch.rand(45, 70)]


def get_init_inputs():
    return [70, 53, 1.5]
