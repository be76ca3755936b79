"""Attention without a mask, with heads of 16 features."""

import torch
from torch import nn

batch_size = 64
sequence_length = 512
head_size = 16


class Model(nn.Module):
    def forward(self, q, k, v):
        return nn.functional.scaled_dot_product_attention(q, k, v)


def get_inputs():
    return [torch.rand(batch_size, sequence_length, head_size) for _ in range(3)]


def get_init_inputs():
    return []
