"""Multi-head self-attention over the pixels of an image, with a residual and layer norm."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, embed_dim: int, num_heads: int) -> None:
        super().__init__()
        self.attn = nn.MultiheadAttention(embed_dim, num_heads)
        self.norm = nn.LayerNorm(embed_dim)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        tokens = x.flatten(2).permute(2, 0, 1)  # [pixels, batch, channels]
        attended, _ = self.attn(tokens, tokens, tokens)
        return self.norm(tokens + attended).permute(1, 2, 0).reshape(x.shape)


embed_dim = 128
num_heads = 4
batch_size = 2
num_channels = embed_dim
image_height = 128
image_width = 128


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(batch_size, embed_dim, image_height, image_width)]


def get_init_inputs() -> list[object]:
    return [embed_dim, num_heads]
