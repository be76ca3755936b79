"""RMS normalisation, quantised to fp8 with a scale for each row.

    y      = x / sqrt(mean(x^2) + 1e-5) * weight
    scales = max(max(abs(y)), 1e-10) / the largest fp8 number
    codes  = y / scales

The mean and the inner maximum are over a row. x is bf16 [tokens, width] and weight is bf16 [width].
The outputs are the fp8 codes, [tokens, width], and the float32 scales, [tokens, 1]. All are
row-major. The arithmetic is float32, and y is not rounded to bf16. A code is clamped to the largest
fp8 number, and is rounded to the nearest, with ties to even.

fp8 is E4M3: OCP's, whose largest value is 448, or on gfx942 FNUZ, whose largest is 240.

Shapes: AMD-AGI/AgentKernelArena at d6f7c8a, tasks/torch2flydsl/rmsnorm2d_dynamicquant_kernel.
"""

import torch
from torch import nn

ARCH = "gfx950"
FP8 = torch.float8_e4m3fnuz if ARCH == "gfx942" else torch.float8_e4m3fn
FP8_MAX = torch.finfo(FP8).max

tokens = 256
width = 8192
eps = 1e-5

WORKLOAD_AXES = {
    "tokens": {"min": 1, "max": 8192},
    "width": {"min": 8, "max": 16384, "multiple_of": 8},
}
WORKLOAD_SHAPES = [
    {"tokens": 1, "width": 4096},
    {"tokens": 256, "width": 8192},
    {"tokens": 2048, "width": 4096},
]


class Model(nn.Module):
    def forward(self, x: torch.Tensor, weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        values = x.float()
        y = values * torch.rsqrt(values.square().mean(dim=1, keepdim=True) + eps) * weight
        scales = y.abs().amax(dim=1, keepdim=True).clamp(min=1e-10) / FP8_MAX
        return (y / scales).clamp(-FP8_MAX, FP8_MAX).to(FP8), scales


def get_inputs() -> list[torch.Tensor]:
    return [
        torch.randn(tokens, width, dtype=torch.bfloat16),
        torch.randn(width, dtype=torch.bfloat16),
    ]


def get_init_inputs() -> list[object]:
    return []
