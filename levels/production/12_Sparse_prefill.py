"""Sparse attention for prefill: each query attends to its own list of latents, in bfloat16.

    q        bfloat16 [queries, heads, 512]
    latents  bfloat16 [pool, 512]
    indices  int32 [queries, top_k]
    returns  bfloat16, in the shape of q

A row of indices has at least one row number of latents, all different and in no order. If it has
fewer than top_k, the rest of it is -1. A latent is both key and value, and all heads share it. With
j running over a query's indices that are not -1:

    out = sum_j softmax_j(q . latents[j] / sqrt(512)) * latents[j]

Sums are in float32. The softmax's weights may be rounded to bfloat16 before they multiply the
latents.

Shapes (DeepSeek-V4-Flash): AMD-AGI/AgentKernelArena d6f7c8a,
tasks/image_kernel/mi355x_vllm_triton_sparse_attn_prefill_ragged/session_cases.json.
"""

import torch
from torch import nn


class Model(nn.Module):
    def forward(
        self, q: torch.Tensor, latents: torch.Tensor, indices: torch.Tensor
    ) -> torch.Tensor:
        parts = []
        # In chunks of queries, so that the gathered latents fit in memory.
        for chunk, chosen in zip(q.split(1024), indices.split(1024), strict=True):
            keys = latents[chosen.clamp(min=0)][:, None]
            out = nn.functional.scaled_dot_product_attention(
                chunk[:, None], keys, keys, attn_mask=(chosen >= 0)[:, None, None]
            )
            parts.append(out[:, 0])
        return torch.cat(parts)


queries = 64
pool = 4096
top_k = 512
heads = 64
head_dim = 512

WORKLOAD_AXES = {
    "queries": {"min": 1, "max": 8192},
    "pool": {"min": 2, "max": 8192},
    "top_k": {"min": 1, "max": 512},
    "heads": {"min": 8, "max": 64, "multiple_of": 8},
    "head_dim": {"values": [512]},
}
WORKLOAD_SHAPES = [{"queries": 64, "pool": 4096}, {"queries": 7211, "pool": 8192}]
WORKLOAD_CONSTRAINTS = ["top_k <= pool"]


def get_inputs() -> list[torch.Tensor]:
    q = torch.randn(queries, heads, head_dim, dtype=torch.bfloat16)
    latents = torch.randn(pool, head_dim, dtype=torch.bfloat16)
    # Each slot picks from its own stretch of a shuffled pool, so no row has an index twice.
    slots, stretch = torch.arange(top_k), pool // top_k
    places = slots * stretch + torch.randint(stretch, (queries, top_k))
    places = (places + torch.randint(pool, (queries, 1))) % pool
    indices = torch.randperm(pool, dtype=torch.int32)[places]
    # About a quarter of the rows are short.
    counts = torch.randint(1, 4 * top_k, (queries, 1))
    return [q, latents, indices.masked_fill(slots >= counts, -1)]


def get_init_inputs() -> list[object]:
    return []
