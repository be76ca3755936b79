"""A dense matrix product of fp8 numbers, with no scales.

    c[i, j] = sum over l of a[i, l] * b[j, l]

a is fp8 [m, k], b is fp8 [n, k] and c is bf16 [m, n]. All are row-major. The sum is kept in
float32, and is rounded once to the nearest bf16.

fp8 is E4M3: OCP's, whose largest value is 448, or on gfx942 FNUZ, whose largest is 240. The inputs
hold subnormal numbers, and no NaN.

Shapes: HazyResearch/HipKittens at f09e968, kernels/gemm/fp8fp32, for the cube. Llama-70B's
projections are from ROCm/aiter at e404860,
aiter/configs/model_configs/llama70B_untuned_gemm_bf16.csv.
"""

import torch
from torch import nn

ARCH = "gfx950"
FP8 = torch.float8_e4m3fnuz if ARCH == "gfx942" else torch.float8_e4m3fn
FP8_MAX = torch.finfo(FP8).max

m = 128
n = 10240
k = 8192

WORKLOAD_AXES = {
    "m": {"min": 1, "max": 8192},
    "n": {"min": 1, "max": 16384},
    "k": {"min": 16, "max": 32768, "multiple_of": 16},
}
WORKLOAD_SHAPES = [
    {"name": "llama_qkv", "m": 128, "n": 10240, "k": 8192},
    {"name": "llama_down", "m": 2048, "n": 8192, "k": 28672},
    {"name": "cube", "m": 8192, "n": 8192, "k": 8192},
]


class Model(nn.Module):
    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        # bf16 holds every fp8 number exactly.
        return a.bfloat16() @ b.bfloat16().T


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(rows, k).clamp(-FP8_MAX, FP8_MAX).to(FP8) for rows in (m, n)]


def get_init_inputs() -> list[object]:
    return []
