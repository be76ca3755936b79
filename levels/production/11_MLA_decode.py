"""One step of decoding with multi-head latent attention (MLA), over a cache in fp8.

    q        bfloat16 [batch, 16, 576]
    cache    fp8 E4M3 [batch, context, 576]: FNUZ on gfx942, and OCP elsewhere
    scale    float32 [1], positive
    lengths  int32 [batch], from seven eighths of context to context, and at least 1
    returns  bfloat16 [batch, 16, 512]

All 16 heads share one cache. The key of token j is scale * cache[b, j], and its value is the first
512 numbers of its key. Each head attends to the tokens j < lengths[b]:

    out = sum_j softmax_j(q . key[j] / sqrt(576)) * key[j, :512]

The cache is decoded exactly, q is not quantised, and sums are in float32. The softmax's weights may
be rounded to bfloat16 before they multiply the values.

Shapes (DeepSeek-R1): gpu-mode/reference-kernels f83cb92, problems/amd_202602/mixed-mla/task.yml.
"""

import math

import torch
from torch import nn

ARCH = "gfx950"
FP8 = torch.float8_e4m3fnuz if ARCH == "gfx942" else torch.float8_e4m3fn


class Model(nn.Module):
    def __init__(self, value_dim: int) -> None:
        super().__init__()
        self.value_dim = value_dim

    def forward(
        self, q: torch.Tensor, cache: torch.Tensor, scale: torch.Tensor, lengths: torch.Tensor
    ) -> torch.Tensor:
        latents = cache.float()
        scores = q.float() @ latents.mT * (scale.float() / math.sqrt(q.shape[-1]))
        is_past_end = torch.arange(cache.shape[1], device=q.device) >= lengths[:, None]
        weights = scores.masked_fill(is_past_end[:, None], -math.inf).softmax(-1)
        return (weights @ latents[..., : self.value_dim] * scale).to(q.dtype)


batch = 4
context = 1024
heads = 16
key_dim = 576
value_dim = 512

WORKLOAD_AXES = {
    "batch": {"min": 1, "max": 256},
    "context": {"min": 1, "max": 8192},
    "heads": {"values": [16]},
    "key_dim": {"values": [576]},
    "value_dim": {"values": [512]},
}
WORKLOAD_SHAPES = [
    {"batch": 4, "context": 1024},
    {"batch": 32, "context": 8192},
    {"batch": 256, "context": 8192},
]


def get_inputs() -> list[torch.Tensor]:
    largest = torch.finfo(FP8).max
    q = torch.randn(batch, heads, key_dim, dtype=torch.bfloat16)
    latents = torch.randn(batch, context, key_dim, dtype=torch.bfloat16)
    cache = (latents * 32).clamp(-largest, largest).to(FP8)
    scale = (0.5 + torch.randn(1).sigmoid()) / 32
    lengths = torch.randint(context - context // 8, context + 1, (batch,), dtype=torch.int32)
    return [q, cache, scale, lengths]


def get_init_inputs() -> list[object]:
    return [value_dim]
