"""A dense matrix product in bf16.

    c[i, j] = sum over l of a[i, l] * b[j, l]

a is [m, k], b is [n, k] and c is [m, n]. All are bf16 and row-major. The sum is kept in float32,
and is rounded once to the nearest bf16.

Shapes: HazyResearch/HipKittens at f09e968, kernels/gemm/bf16fp32/mi350x, for the cube. Llama-70B's
projections are from ROCm/aiter at e404860,
aiter/configs/model_configs/llama70B_untuned_gemm_bf16.csv.
"""

import torch
from torch import nn

m = 128
n = 10240
k = 8192

WORKLOAD_AXES = {
    "m": {"min": 1, "max": 8192},
    "n": {"min": 1, "max": 16384},
    "k": {"min": 8, "max": 32768, "multiple_of": 8},
}
WORKLOAD_SHAPES = [
    {"name": "llama_qkv", "m": 128, "n": 10240, "k": 8192},
    {"name": "llama_down", "m": 2048, "n": 8192, "k": 28672},
    {"name": "cube", "m": 8192, "n": 8192, "k": 8192},
]


class Model(nn.Module):
    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return a @ b.T


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(m, k, dtype=torch.bfloat16), torch.randn(n, k, dtype=torch.bfloat16)]


def get_init_inputs() -> list[object]:
    return []
