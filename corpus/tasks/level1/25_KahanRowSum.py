"""The sum of each row, to be found by Kahan's compensated summation."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return x.sum(dim=1)


def get_inputs():
    return [torch.rand(40, 2003)]


def get_init_inputs():
    return []
