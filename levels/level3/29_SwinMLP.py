"""Swin-MLP (tiny): four stages that mix tokens with a linear map per head in shifted windows."""

import torch
import torch.nn.functional as F
from torch import nn


def to_windows(x: torch.Tensor, window: int) -> torch.Tensor:
    """[batch, side, side, dim] -> [batch * windows, window * window, dim]."""
    batch, side, _, dim = x.shape
    x = x.reshape(batch, side // window, window, side // window, window, dim)
    return x.transpose(2, 3).reshape(-1, window * window, dim)


def from_windows(x: torch.Tensor, window: int, side: int) -> torch.Tensor:
    """The inverse of to_windows."""
    dim = x.shape[-1]
    x = x.reshape(-1, side // window, side // window, window, window, dim)
    return x.transpose(2, 3).reshape(-1, side, side, dim)


class PatchEmbedding(nn.Module):
    def __init__(
        self, in_chans: int, dim: int, patch_size: int, norm_layer: type[nn.Module]
    ) -> None:
        super().__init__()
        self.proj = nn.Conv2d(in_chans, dim, kernel_size=patch_size, stride=patch_size)
        self.norm = norm_layer(dim)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """[batch, channels, height, width] -> [batch, side, side, dim]."""
        return self.norm(self.proj(x).permute(0, 2, 3, 1))


class FeedForward(nn.Module):
    def __init__(self, dim: int, hidden: int, drop_rate: float) -> None:
        super().__init__()
        self.fc1 = nn.Linear(dim, hidden)
        self.act = nn.GELU()
        self.fc2 = nn.Linear(hidden, dim)
        self.drop = nn.Dropout(drop_rate)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.drop(self.fc2(self.drop(self.act(self.fc1(x)))))


class Block(nn.Module):
    def __init__(
        self,
        dim: int,
        heads: int,
        window: int,
        shift: int,
        mlp_ratio: float,
        drop_rate: float,
        norm_layer: type[nn.Module],
    ) -> None:
        super().__init__()
        self.heads = heads
        self.window = window
        self.shift = shift
        self.norm1 = norm_layer(dim)
        self.spatial_mlp = nn.Conv1d(heads * window**2, heads * window**2, 1, groups=heads)
        self.drop_path = nn.Identity()
        self.norm2 = norm_layer(dim)
        self.mlp = FeedForward(dim, int(dim * mlp_ratio), drop_rate)

    def mix(self, x: torch.Tensor) -> torch.Tensor:
        """Mix the positions of each window, with one matrix per head."""
        side = x.shape[1]
        x = to_windows(x, self.window)
        windows, positions, dim = x.shape
        x = x.reshape(windows, positions, self.heads, -1).transpose(1, 2)
        x = self.spatial_mlp(x.reshape(windows, self.heads * positions, -1))
        x = x.reshape(windows, self.heads, positions, -1).transpose(1, 2)
        return from_windows(x.reshape(windows, positions, dim), self.window, side)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.norm1(x)
        if self.shift:
            # The windows shift by zero padding and cropping, not by rolling.
            before, after = self.window - self.shift, self.shift
            y = self.mix(F.pad(y, (0, 0, before, after, before, after)))
            y = y[:, before:-after, before:-after]
        else:
            y = self.mix(y)
        x = x + self.drop_path(y)
        return x + self.drop_path(self.mlp(self.norm2(x)))


class PatchMerging(nn.Module):
    def __init__(self, dim: int, norm_layer: type[nn.Module]) -> None:
        super().__init__()
        self.reduction = nn.Linear(4 * dim, 2 * dim, bias=False)
        self.norm = norm_layer(4 * dim)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        corners = [x[:, row::2, column::2] for column in (0, 1) for row in (0, 1)]
        return self.reduction(self.norm(torch.cat(corners, dim=-1)))


class Stage(nn.Module):
    def __init__(self, blocks: list[Block], downsample: PatchMerging | None) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(blocks)
        self.downsample = downsample

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for block in self.blocks:
            x = block(x)
        return x if self.downsample is None else self.downsample(x)


class Model(nn.Module):
    def __init__(
        self,
        img_size: int = 224,
        patch_size: int = 4,
        in_chans: int = 3,
        num_classes: int = 1000,
        embed_dim: int = 96,
        depths: list[int] = [2, 2, 6, 2],  # noqa: B006
        num_heads: list[int] = [3, 6, 12, 24],  # noqa: B006
        window_size: int = 7,
        mlp_ratio: float = 4.0,
        drop_rate: float = 0.0,
        drop_path_rate: float = 0.1,
        norm_layer: type[nn.Module] = nn.LayerNorm,
        patch_norm: bool = True,
        use_checkpoint: bool = False,
        **kwargs: object,
    ) -> None:
        # drop_path_rate, use_checkpoint and kwargs have no effect.
        super().__init__()
        self.patch_embed = PatchEmbedding(
            in_chans, embed_dim, patch_size, norm_layer if patch_norm else nn.Identity
        )
        self.pos_drop = nn.Dropout(drop_rate)
        self.layers = nn.ModuleList()
        for i, depth in enumerate(depths):
            dim = embed_dim * 2**i
            side = img_size // patch_size // 2**i
            window = min(window_size, side)
            # Odd blocks shift their windows, unless one window covers the whole map.
            shift = window // 2 if side > window else 0
            blocks = [
                Block(
                    dim,
                    num_heads[i],
                    window,
                    shift if j % 2 else 0,
                    mlp_ratio,
                    drop_rate,
                    norm_layer,
                )
                for j in range(depth)
            ]
            downsample = PatchMerging(dim, norm_layer) if i < len(depths) - 1 else None
            self.layers.append(Stage(blocks, downsample))
        self.norm = norm_layer(dim)
        self.avgpool = nn.AdaptiveAvgPool1d(1)
        self.head = nn.Linear(dim, num_classes)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.pos_drop(self.patch_embed(x))
        for layer in self.layers:
            x = layer(x)
        tokens = self.norm(x).flatten(1, 2)
        return self.head(self.avgpool(tokens.transpose(1, 2)).flatten(1))


batch_size = 10
image_size = 224


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(batch_size, 3, image_size, image_size)]


def get_init_inputs() -> list[object]:
    return []
