"""The mean over the rows of each row's root mean square."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return x.square().mean(dim=1).sqrt().mean()


def get_inputs():
    return [torch.rand(251, 397)]


def get_init_inputs():
    return []
