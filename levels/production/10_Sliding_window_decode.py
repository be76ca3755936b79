"""One step of decoding with a sliding window, over a paged KV cache, in bfloat16.

    q           bfloat16 [sequences, kv_heads * group, 256]
    cache       bfloat16 [pages, 2, 16, kv_heads, 256]: a page's keys, and then its values
    page_table  int32 [sequences, ceil(context / 16)]
    lengths     int32 [sequences], from half of context to context, and at least 1
    window      a Python int
    returns     bfloat16, in the shape of q

Token j of sequence s is in row j % 16 of page page_table[s, j // 16]. Query head h reads KV head
h // group, and attends to the last `window` tokens, or to all if there are fewer. These are the
tokens with max(0, lengths[s] - window) <= j < lengths[s]:

    out = sum_j softmax_j(q . key[j] / sqrt(256)) * value[j]

Sums are in float32. The softmax's weights may be rounded to bfloat16 before they multiply the
values.

Shapes (Gemma 4): AMD-AGI/AgentKernelArena d6f7c8a,
tasks/image_kernel/mi355x_vllm_triton_unified_attention_gemma4/session_cases.json.
"""

import math

import torch
from torch import nn


class Model(nn.Module):
    def forward(
        self,
        q: torch.Tensor,
        cache: torch.Tensor,
        page_table: torch.Tensor,
        lengths: torch.Tensor,
        window: int,
    ) -> torch.Tensor:
        _, _, page_size, kv_heads, _ = cache.shape
        tokens = lengths[:, None] - window + torch.arange(window, device=q.device)
        is_seen = tokens >= 0
        tokens = tokens.clamp(min=0)
        pages, rows = page_table.gather(1, tokens // page_size), tokens % page_size
        keys = cache[:, 0][pages, rows].transpose(1, 2)
        values = cache[:, 1][pages, rows].transpose(1, 2)
        out = nn.functional.scaled_dot_product_attention(
            q.unflatten(1, (kv_heads, -1)), keys, values, attn_mask=is_seen[:, None, None]
        )
        return out.flatten(1, 2)


sequences = 64
context = 2048
window = 1024
kv_heads = 4
group = 2
head_dim = 256
page_size = 16

WORKLOAD_AXES = {
    "sequences": {"min": 1, "max": 256},
    "context": {"min": 1, "max": 8192},
    "window": {"min": 1, "max": 4096},
    "kv_heads": {"min": 1, "max": 8},
    "group": {"min": 1, "max": 8},
    "head_dim": {"values": [256]},
    "page_size": {"values": [16]},
}
WORKLOAD_SHAPES = [{"context": 2048, "window": 1024}]
WORKLOAD_CONSTRAINTS = ["window <= context"]


def get_inputs() -> list[object]:
    pages = sequences * math.ceil(context / page_size)
    return [
        torch.randn(sequences, kv_heads * group, head_dim, dtype=torch.bfloat16),
        torch.randn(pages, 2, page_size, kv_heads, head_dim, dtype=torch.bfloat16),
        torch.randperm(pages, dtype=torch.int32).view(sequences, -1),
        torch.randint(math.ceil(context / 2), context + 1, (sequences,), dtype=torch.int32),
        window,
    ]


def get_init_inputs() -> list[object]:
    return []
