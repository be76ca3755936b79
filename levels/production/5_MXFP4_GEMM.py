"""A matrix product of two MXFP4 matrices.

    c[i, j] = sum over l of a[i, l] * a_scales[i, l // 32] * b[j, l] * b_scales[j, l // 32]

a is [m, k / 2] bytes and b is [n, k / 2]. Their scales are [m, k / 32] and [n, k / 32]. c is bf16
[m, n]. All are row-major, and none is shuffled. The sum is kept in float32, and is rounded once to
the nearest bf16.

MXFP4 holds two E2M1 codes in a byte, with the even index in the low four bits. Bit 3 of a code is
its sign, and the others pick a magnitude from 0, 0.5, 1, 1.5, 2, 3, 4 and 6. Each 32 values along a
row share an E8M0 scale, which multiplies them by 2^(byte - 127).

Shapes: gpu-mode/reference-kernels at f83cb92, problems/amd_202602/mxfp4-mm.
"""

import torch
from torch import nn

m = 4
n = 2880
k = 512
block = 32

WORKLOAD_AXES = {
    "m": {"min": 1, "max": 1024},
    "n": {"min": 1, "max": 8192},
    "k": {"min": 64, "max": 8192, "multiple_of": 64},
    "block": {"values": [32]},
}
WORKLOAD_SHAPES = [
    {"m": 4, "n": 2880, "k": 512},
    {"m": 16, "n": 2112, "k": 7168},
    {"m": 64, "n": 7168, "k": 2048},
    {"m": 256, "n": 3072, "k": 1536},
]


def decode(packed: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """An MXFP4 matrix as bf16, which holds its values exactly."""
    pairs = packed.view(torch.uint8)
    codes = torch.stack([pairs & 15, pairs >> 4], dim=-1).view(len(pairs), -1, block)
    steps = (codes & 7).bfloat16()
    magnitudes = torch.where(steps < 4, steps / 2, torch.where(steps < 7, steps - 2, 6))
    values = torch.where(codes < 8, magnitudes, -magnitudes)
    return (values * scales.bfloat16()[..., None]).flatten(1)


class Model(nn.Module):
    def forward(
        self, a: torch.Tensor, a_scales: torch.Tensor, b: torch.Tensor, b_scales: torch.Tensor
    ) -> torch.Tensor:
        return decode(a, a_scales) @ decode(b, b_scales).T


def random_mxfp4(rows: int) -> list[torch.Tensor]:
    packed = torch.randint(256, (rows, k // 2), dtype=torch.uint8)
    scales = torch.randint(124, 128, (rows, k // block), dtype=torch.uint8)
    return [packed.view(torch.float4_e2m1fn_x2), scales.view(torch.float8_e8m0fnu)]


def get_inputs() -> list[torch.Tensor]:
    return [*random_mxfp4(m), *random_mxfp4(n)]


def get_init_inputs() -> list[object]:
    return []
