"""One step of decoding: grouped-query attention over a paged KV cache, in bfloat16.

    q                       bfloat16 [sequences, kv_heads * group, 128]
    key_cache, value_cache  bfloat16 [pages, 16, kv_heads, 128]
    page_table              int32 [sequences, ceil(context / 16)]
    lengths                 int32 [sequences], from half of context to context, and at least 1
    returns                 bfloat16, in the shape of q

Token j of sequence s is in row j % 16 of page page_table[s, j // 16]. Query head h reads KV head
h // group, and attends to the tokens j < lengths[s]:

    out = sum_j softmax_j(q . key[j] / sqrt(128)) * value[j]

The rows past a sequence's length hold other finite values. Sums are in float32. The softmax's
weights may be rounded to bfloat16 before they multiply the values.

Shapes (Llama-3.1-8B): AMD-AGI/AgentKernelArena d6f7c8a,
tasks/image_kernel/mi355x_vllm_hip_paged_attention_decode/session_cases.json.
"""

import math

import torch
from torch import nn


class Model(nn.Module):
    def forward(
        self,
        q: torch.Tensor,
        key_cache: torch.Tensor,
        value_cache: torch.Tensor,
        page_table: torch.Tensor,
        lengths: torch.Tensor,
    ) -> torch.Tensor:
        keys = key_cache[page_table].flatten(1, 2).transpose(1, 2)
        values = value_cache[page_table].flatten(1, 2).transpose(1, 2)
        is_seen = torch.arange(keys.shape[2], device=q.device) < lengths[:, None]
        groups = q.unflatten(1, (keys.shape[1], -1))
        out = nn.functional.scaled_dot_product_attention(
            groups, keys, values, attn_mask=is_seen[:, None, None]
        )
        return out.flatten(1, 2)


sequences = 64
context = 1024
kv_heads = 8
group = 4
head_dim = 128
page_size = 16

WORKLOAD_AXES = {
    "sequences": {"min": 1, "max": 256},
    "context": {"min": 1, "max": 8192},
    "kv_heads": {"min": 1, "max": 8},
    "group": {"min": 1, "max": 8},
    "head_dim": {"values": [128]},
    "page_size": {"values": [16]},
}
WORKLOAD_SHAPES = [{"context": 1024}, {"context": 2048}]


def get_inputs() -> list[torch.Tensor]:
    pages = sequences * math.ceil(context / page_size)
    return [
        torch.randn(sequences, kv_heads * group, head_dim, dtype=torch.bfloat16),
        torch.randn(pages, page_size, kv_heads, head_dim, dtype=torch.bfloat16),
        torch.randn(pages, page_size, kv_heads, head_dim, dtype=torch.bfloat16),
        torch.randperm(pages, dtype=torch.int32).view(sequences, -1),
        torch.randint(math.ceil(context / 2), context + 1, (sequences,), dtype=torch.int32),
    ]


def get_init_inputs() -> list[object]:
    return []
