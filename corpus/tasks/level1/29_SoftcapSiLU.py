"""SiLU of an input that is softly capped at 50, a cap that values below 1 barely feel."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return nn.functional.silu(50 * torch.tanh(x / 50))


def get_inputs():
    return [torch.rand(31, 333)]


def get_init_inputs():
    return []
