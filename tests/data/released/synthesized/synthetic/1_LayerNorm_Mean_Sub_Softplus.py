# Rule-generated, by constraint with the seed 0.
# Parent: constraints. Split: train.

import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.norm = nn.LayerNorm(features, eps=1e-5)

    def forward(self, x):
        x = self.norm(x)
        x = x - torch.mean(x, dim=-1, keepdim=True)
        x = F.softplus(x)
        return x


batch_size = 4096
features = 2048


def get_inputs():
    return [torch.rand(batch_size, features)]


def get_init_inputs():
    return [features]
