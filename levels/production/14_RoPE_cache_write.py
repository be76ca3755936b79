"""Rotary position embedding of queries and keys, with a write to a paged KV cache, in bfloat16.

    q                       bfloat16 [tokens, kv_heads * group, 128]
    k, v                    bfloat16 [tokens, kv_heads, 128]
    positions               int64 [tokens], rows of cos and sin
    cos, sin                float32 [max_positions, 64]
    slots                   int64 [tokens], all different
    key_cache, value_cache  bfloat16 [pages, 16, kv_heads, 128], written in place
    returns                 the rotated q: bfloat16, in the shape of q

Each head x of q and of k is rotated by its token's position p. For d < 64:

    rotated[d]      = x[d] * cos[p, d] - x[d + 64] * sin[p, d]
    rotated[d + 64] = x[d + 64] * cos[p, d] + x[d] * sin[p, d]

The arithmetic is in float32, and the result is rounded once. Token t's rotated k and its unchanged
v go to row slots[t] % 16 of page slots[t] // 16. The rest of each cache stays as it is, and so do
q, k and v.

Shapes: AMD-AGI/AgentKernelArena d877fa1,
tasks/flydsl/kv_cache/fused_rope_reshape_cache/bf16_q32_kv8_d128_p16/workloads.json.
"""

import math

import torch
from torch import nn


def rotate(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    first, second = x.float().chunk(2, dim=-1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1).to(x.dtype)


class Model(nn.Module):
    def forward(
        self,
        q: torch.Tensor,
        k: torch.Tensor,
        v: torch.Tensor,
        positions: torch.Tensor,
        cos: torch.Tensor,
        sin: torch.Tensor,
        slots: torch.Tensor,
        key_cache: torch.Tensor,
        value_cache: torch.Tensor,
    ) -> torch.Tensor:
        cos, sin = cos[positions][:, None], sin[positions][:, None]
        key_cache.flatten(0, 1)[slots] = rotate(k, cos, sin)
        value_cache.flatten(0, 1)[slots] = v
        return rotate(q, cos, sin)


tokens = 100
kv_heads = 8
group = 4
max_positions = 8192
head_dim = 128
page_size = 16

WORKLOAD_AXES = {
    "tokens": {"min": 1, "max": 131072},
    "kv_heads": {"min": 1, "max": 8},
    "group": {"min": 1, "max": 8},
    "max_positions": {"min": 16, "max": 8192},
    "head_dim": {"values": [128]},
    "page_size": {"values": [16]},
}
WORKLOAD_SHAPES = [{"name": "decode", "tokens": 100}, {"name": "prefill", "tokens": 8192}]


def get_inputs() -> list[torch.Tensor]:
    q, k, v = (
        torch.randn(tokens, heads, head_dim, dtype=torch.bfloat16)
        for heads in (kv_heads * group, kv_heads, kv_heads)
    )
    positions = torch.randint(max_positions, (tokens,))
    frequencies = 10000.0 ** (-torch.arange(0, head_dim, 2) / head_dim)
    angles = torch.arange(max_positions)[:, None] * frequencies
    pages = 2 * math.ceil(tokens / page_size)
    slots = torch.randperm(pages * page_size)[:tokens]
    key_cache = torch.randn(pages, page_size, kv_heads, head_dim, dtype=torch.bfloat16)
    value_cache = torch.randn(pages, page_size, kv_heads, head_dim, dtype=torch.bfloat16)
    return [q, k, v, positions, angles.cos(), angles.sin(), slots, key_cache, value_cache]


def get_init_inputs() -> list[object]:
    return []
