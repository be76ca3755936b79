"""Causal multi-head self-attention with a ReLU in place of the softmax."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, n_embd: int, n_head: int, max_seqlen: int) -> None:
        super().__init__()
        self.n_head = n_head
        self.c_attn = nn.Linear(n_embd, 3 * n_embd)
        self.c_proj = nn.Linear(n_embd, n_embd)  # In the state dict, but never applied.
        mask = torch.ones(max_seqlen, max_seqlen).tril()
        self.register_buffer("bias", mask.reshape(1, 1, max_seqlen, max_seqlen))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        batch, length, dim = x.shape
        qkv = self.c_attn(x).reshape(batch, length, 3, self.n_head, -1)
        q, k, v = qkv.permute(2, 0, 3, 1, 4).unbind()  # Each [batch, heads, length, head size].
        scores = (q @ k.transpose(-2, -1)) * k.shape[-1] ** -0.5
        scores = scores.masked_fill(self.bias[:, :, :length, :length] == 0, -torch.inf)
        y = scores.relu() @ v
        return y.transpose(1, 2).reshape(batch, length, dim)


batch_size = 16
max_seqlen = 1024
n_embd = 768
n_head = 12


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(batch_size, max_seqlen, n_embd)]


def get_init_inputs() -> list[object]:
    return [n_embd, n_head, max_seqlen]
