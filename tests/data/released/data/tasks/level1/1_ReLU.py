import torch
from torch import nn



class Model(nn.Module):
    def __init__(self):
        super().__init__()
        pass

    def forward(self, x):
        return torch.relu(x)

def get_inputs():
    return [torch.rand(6, 100)]

def get_init_inputs():
    return []
