"""A vision transformer whose encoder attends across the batch, with a head on the class token."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(
        self,
        image_size: int,
        patch_size: int,
        num_classes: int,
        dim: int,
        depth: int,
        heads: int,
        mlp_dim: int,
        channels: int = 3,
        dropout: float = 0.1,
        emb_dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.patch_size = patch_size
        patches = (image_size // patch_size) ** 2
        self.pos_embedding = nn.Parameter(torch.randn(1, patches + 1, dim))
        self.patch_to_embedding = nn.Linear(channels * patch_size**2, dim)
        self.cls_token = nn.Parameter(torch.randn(1, 1, dim))
        self.dropout = nn.Dropout(emb_dropout)
        # The encoder copies this layer, so all its layers start with the same weights.
        layer = nn.TransformerEncoderLayer(dim, heads, mlp_dim, dropout)
        self.transformer = nn.TransformerEncoder(layer, depth, enable_nested_tensor=False)
        self.to_cls_token = nn.Identity()
        self.mlp_head = nn.Sequential(
            nn.Linear(dim, mlp_dim),
            nn.GELU(),
            nn.Dropout(dropout),
            nn.Linear(mlp_dim, num_classes),
        )

    def forward(self, img: torch.Tensor) -> torch.Tensor:
        batch, channels, _, _ = img.shape
        size = self.patch_size
        # [batch, channels, rows, columns, size, size], cut into tokens without moving the channels.
        windows = img.unfold(2, size, size).unfold(3, size, size)
        x = self.patch_to_embedding(windows.reshape(batch, -1, channels * size * size))
        x = torch.cat([self.cls_token.expand(batch, -1, -1), x], dim=1)
        x = self.dropout(x + self.pos_embedding)
        # The encoder is sequence-first: it takes axis 0, the batch, as the sequence.
        x = self.transformer(x)
        return self.mlp_head(self.to_cls_token(x[:, 0]))


image_size = 224
patch_size = 16
num_classes = 10
dim = 512
depth = 6
heads = 8
mlp_dim = 2048
channels = 3
dropout = 0.0
emb_dropout = 0.0


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(2, channels, image_size, image_size)]


def get_init_inputs() -> list[object]:
    return [
        image_size,
        patch_size,
        num_classes,
        dim,
        depth,
        heads,
        mlp_dim,
        channels,
        dropout,
        emb_dropout,
    ]
