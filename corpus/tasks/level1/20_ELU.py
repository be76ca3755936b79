"""ELU, which is the identity on the task's own inputs."""

import torch
from torch import nn

rows = 37


class Model(nn.Module):
    def forward(self, x):
        return nn.functional.elu(x)


def get_inputs():
    return [torch.rand(rows, 301)]


def get_init_inputs():
    return []
