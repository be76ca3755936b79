"""RMS normalization of rows whose sums of squares can pass the largest fp16 number."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return nn.functional.rms_norm(x, x.shape[1:], eps=1e-5)


def get_inputs():
    return [torch.rand(6, 16001)]


def get_init_inputs():
    return []
