"""Cross entropy for each sample, with integer class labels."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, logits, labels):
        return nn.functional.cross_entropy(logits, labels, reduction="none")


def get_inputs():
    return [torch.rand(100, 37), torch.randint(0, 37, (100,))]


def get_init_inputs():
    return []
