"""Swin Transformer V2 (tiny): four stages of cosine attention in cyclically shifted windows."""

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


def offset_table(window: int, pretrained_window: int) -> torch.Tensor:
    """Every (row, column) offset in a window, log-scaled: [1, 2 * window - 1, same, 2]."""
    offsets = torch.arange(1 - window, window) / ((pretrained_window or window) - 1) * 8
    offsets = offsets.sign() * torch.log2(1 + offsets.abs()) / 3
    return torch.stack(torch.meshgrid(offsets, offsets, indexing="ij"), dim=-1).unsqueeze(0)


def offset_index(window: int) -> torch.Tensor:
    """For each pair of positions in a window, its entry in the flattened offset table."""
    positions = torch.arange(window * window)
    rows, columns = positions // window, positions % window
    row_offsets = rows[:, None] - rows + window - 1
    column_offsets = columns[:, None] - columns + window - 1
    return row_offsets * (2 * window - 1) + column_offsets


def shift_mask(side: int, window: int, shift: int) -> torch.Tensor:
    """Per window, -100 for the pairs of positions that only the cyclic shift brought together."""
    wrapped = (torch.arange(side) >= side - shift).long()
    regions = 2 * wrapped[:, None] + wrapped
    regions = to_windows(regions.reshape(1, side, side, 1), window)
    return torch.where(regions == regions.transpose(1, 2), 0.0, -100.0)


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


class WindowAttention(nn.Module):
    def __init__(
        self,
        dim: int,
        heads: int,
        window: int,
        qkv_bias: bool,
        drop_rate: float,
        attn_drop_rate: float,
        pretrained_window: int,
    ) -> None:
        super().__init__()
        self.heads = heads
        self.logit_scale = nn.Parameter(torch.full((heads, 1, 1), 10.0).log())
        self.cpb_mlp = nn.Sequential(
            nn.Linear(2, 512), nn.ReLU(), nn.Linear(512, heads, bias=False)
        )
        self.register_buffer("relative_coords_table", offset_table(window, pretrained_window))
        self.register_buffer("relative_position_index", offset_index(window))
        self.qkv = nn.Linear(dim, 3 * dim, bias=False)
        self.q_bias = nn.Parameter(torch.zeros(dim)) if qkv_bias else None
        self.v_bias = nn.Parameter(torch.zeros(dim)) if qkv_bias else None
        self.attn_drop = nn.Dropout(attn_drop_rate)
        self.proj = nn.Linear(dim, dim)
        self.proj_drop = nn.Dropout(drop_rate)
        self.softmax = nn.Softmax(dim=-1)

    def forward(self, x: torch.Tensor, mask: torch.Tensor | None) -> torch.Tensor:
        windows, positions, dim = x.shape
        bias = None
        if self.q_bias is not None:
            bias = torch.cat([self.q_bias, torch.zeros_like(self.q_bias), self.v_bias])
        qkv = F.linear(x, self.qkv.weight, bias).reshape(windows, positions, 3, self.heads, -1)
        q, k, v = qkv.permute(2, 0, 3, 1, 4).unbind()

        scores = F.normalize(q, dim=-1) @ F.normalize(k, dim=-1).transpose(-2, -1)
        scores = scores * self.logit_scale.exp().clamp(max=100.0)
        table = self.cpb_mlp(self.relative_coords_table).reshape(-1, self.heads)
        position_bias = table[self.relative_position_index].permute(2, 0, 1).contiguous()
        scores = scores + 16 * position_bias.sigmoid()
        if mask is not None:
            scores = (scores.unflatten(0, (-1, len(mask))) + mask[:, None]).flatten(0, 1)

        x = self.attn_drop(self.softmax(scores)) @ v
        return self.proj_drop(self.proj(x.transpose(1, 2).reshape(windows, positions, dim)))


class Block(nn.Module):
    def __init__(
        self,
        dim: int,
        side: int,
        heads: int,
        window: int,
        shift: int,
        mlp_ratio: float,
        qkv_bias: bool,
        drop_rate: float,
        attn_drop_rate: float,
        norm_layer: type[nn.Module],
        pretrained_window: int,
    ) -> None:
        super().__init__()
        self.window = window
        self.shift = shift
        self.norm1 = norm_layer(dim)
        self.attn = WindowAttention(
            dim, heads, window, qkv_bias, drop_rate, attn_drop_rate, pretrained_window
        )
        self.drop_path = nn.Identity()
        self.norm2 = norm_layer(dim)
        self.mlp = FeedForward(dim, int(dim * mlp_ratio), drop_rate)
        self.register_buffer("attn_mask", shift_mask(side, window, shift) if shift else None)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = x.roll((-self.shift, -self.shift), dims=(1, 2)) if self.shift else x
        y = self.attn(to_windows(y, self.window), self.attn_mask)
        y = from_windows(y, self.window, x.shape[1])
        if self.shift:
            y = y.roll((self.shift, self.shift), dims=(1, 2))
        x = x + self.drop_path(self.norm1(y))
        return x + self.drop_path(self.norm2(self.mlp(x)))


class PatchMerging(nn.Module):
    def __init__(self, dim: int, norm_layer: type[nn.Module]) -> None:
        super().__init__()
        self.reduction = nn.Linear(4 * dim, 2 * dim, bias=False)
        self.norm = norm_layer(2 * dim)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        corners = [x[:, row::2, column::2] for column in (0, 1) for row in (0, 1)]
        return self.norm(self.reduction(torch.cat(corners, dim=-1)))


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
        qkv_bias: bool = True,
        drop_rate: float = 0.0,
        attn_drop_rate: float = 0.0,
        drop_path_rate: float = 0.1,
        norm_layer: type[nn.Module] = nn.LayerNorm,
        patch_norm: bool = True,
        use_checkpoint: bool = False,
        pretrained_window_sizes: list[int] = [0, 0, 0, 0],  # noqa: B006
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
                    side,
                    num_heads[i],
                    window,
                    shift if j % 2 else 0,
                    mlp_ratio,
                    qkv_bias,
                    drop_rate,
                    attn_drop_rate,
                    norm_layer,
                    pretrained_window_sizes[i],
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
