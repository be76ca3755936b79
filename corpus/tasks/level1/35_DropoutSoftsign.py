"""Active dropout, and then softsign."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, p):
        super().__init__()
        self.dropout = nn.Dropout(p)

    def forward(self, x):
        return nn.functional.softsign(self.dropout(x))


def get_inputs():
    return [torch.rand(41, 199)]


def get_init_inputs():
    return [0.25]
