"""Each row's maximum less its mean over an axis of length 1, which is zero for every input."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        peak = x.amax(dim=1, keepdim=True)
        return peak - peak.mean(dim=1, keepdim=True)


def get_inputs():
    return [torch.rand(60, 100)]


def get_init_inputs():
    return []
