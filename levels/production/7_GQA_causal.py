"""Causal grouped-query attention, forward, in bfloat16.

    q        bfloat16 [batch, length, kv_heads * group, 128]
    k, v     bfloat16 [batch, length, kv_heads, 128]
    returns  bfloat16, in the shape of q

Query head h reads KV head h // group. Token i attends to the tokens j <= i of its sequence:

    out[i] = sum_j softmax_j(q[i] . k[j] / sqrt(128)) * v[j]

Sums are in float32. The softmax's weights may be rounded to bfloat16 before they multiply v.

Shapes: HazyResearch/HipKittens f09e968, kernels/attn/gqa_causal/test_python.py.
"""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        # One sequence at a time, so that the scores fit where PyTorch has no fused attention.
        sequences = zip(*(x.transpose(1, 2).split(1) for x in (q, k, v)), strict=True)
        attend = nn.functional.scaled_dot_product_attention
        return torch.cat(
            [attend(*qkv, is_causal=True, enable_gqa=True).transpose(1, 2) for qkv in sequences]
        )


batch = 16
length = 2048
kv_heads = 8
group = 8
head_dim = 128

WORKLOAD_AXES = {
    "batch": {"min": 1, "max": 16},
    "length": {"min": 1, "max": 8192},
    "kv_heads": {"min": 1, "max": 8},
    "group": {"min": 1, "max": 8},
    "head_dim": {"values": [128]},
}
WORKLOAD_SHAPES = [{"length": 2048}, {"length": 4096}]


def get_inputs() -> list[torch.Tensor]:
    return [
        torch.randn(batch, length, heads, head_dim, dtype=torch.bfloat16)
        for heads in (kv_heads * group, kv_heads, kv_heads)
    ]


def get_init_inputs() -> list[object]:
    return []
