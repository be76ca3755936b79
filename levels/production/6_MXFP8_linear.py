"""A linear layer whose activations and weights are MXFP8, with no bias.

    c[i, j] = sum over l of a[i, l] * a_scales[i, l // 32] * b[j, l] * b_scales[j, l // 32]

a is fp8 [m, k] and b is fp8 [n, k]. Their scales are E8M0, [m, k / 32] and [n, k / 32], and each
stands for 2^(byte - 127). c is bf16 [m, n]. All are row-major. The sum is kept in float32, and is
rounded once to the nearest bf16.

fp8 is E4M3: OCP's, whose largest value is 448, or on gfx942 FNUZ, whose largest is 240.

Shapes: AMD-AGI/AgentKernelArena at d6f7c8a, tasks/image_kernel/mi355x_sglang_triton_mxfp8_linear.
"""

import torch
from torch import nn

ARCH = "gfx950"
FP8 = torch.float8_e4m3fnuz if ARCH == "gfx942" else torch.float8_e4m3fn
FP8_MAX = torch.finfo(FP8).max

m = 64
n = 1280
k = 6144
block = 32

WORKLOAD_AXES = {
    "m": {"min": 1, "max": 16384},
    "n": {"min": 1, "max": 8192},
    "k": {"min": 32, "max": 8192, "multiple_of": 32},
    "block": {"values": [32]},
}
WORKLOAD_SHAPES = [{"m": 64, "n": 1280, "k": 6144}]


def decode(codes: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """An MXFP8 matrix as bf16, which holds its values exactly."""
    return (codes.bfloat16().unflatten(1, (-1, block)) * scales.bfloat16()[..., None]).flatten(1)


class Model(nn.Module):
    def forward(
        self, a: torch.Tensor, a_scales: torch.Tensor, b: torch.Tensor, b_scales: torch.Tensor
    ) -> torch.Tensor:
        return decode(a, a_scales) @ decode(b, b_scales).T


def random_mxfp8(rows: int) -> list[torch.Tensor]:
    codes = (torch.randn(rows, k) * (FP8_MAX / 4)).clamp(-FP8_MAX, FP8_MAX).to(FP8)
    scales = torch.randint(118, 122, (rows, k // block), dtype=torch.uint8)
    return [codes, scales.view(torch.float8_e8m0fnu)]


def get_inputs() -> list[torch.Tensor]:
    return [*random_mxfp8(m), *random_mxfp8(n)]


def get_init_inputs() -> list[object]:
    return []
