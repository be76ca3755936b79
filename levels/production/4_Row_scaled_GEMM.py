"""An fp8 matrix product with a scale for each token and each output channel.

    c[i, j] = a_scales[i] * b_scales[j] * sum over l of a[i, l] * b[j, l]

a is fp8 [m, k] and b is fp8 [n, k]. The scales are positive float32, [m, 1] and [n, 1]. c is bf16
[m, n]. All are row-major. The arithmetic is float32, and c is rounded once to the nearest bf16.

fp8 is E4M3: OCP's, whose largest value is 448, or on gfx942 FNUZ, whose largest is 240.

Shapes: AMD-AGI/AgentKernelArena at d6f7c8a, tasks/torch2flydsl/gemm_a8w8_kernel.
"""

import torch
from torch import nn

ARCH = "gfx950"
FP8 = torch.float8_e4m3fnuz if ARCH == "gfx942" else torch.float8_e4m3fn
FP8_MAX = torch.finfo(FP8).max

m = 16
n = 1280
k = 8192

WORKLOAD_AXES = {
    "m": {"min": 1, "max": 4096},
    "n": {"min": 1, "max": 8192},
    "k": {"min": 16, "max": 8192, "multiple_of": 16},
}
WORKLOAD_SHAPES = [{"m": 16, "n": 1280, "k": 8192}, {"m": 1024, "n": 8192, "k": 1024}]


class Model(nn.Module):
    def forward(
        self, a: torch.Tensor, a_scales: torch.Tensor, b: torch.Tensor, b_scales: torch.Tensor
    ) -> torch.Tensor:
        return (a.float() @ b.float().T * a_scales * b_scales.T).bfloat16()


def random_codes(*shape: int) -> torch.Tensor:
    """They fill fp8's range, as a quantiser's do."""
    values = torch.randn(shape, dtype=torch.bfloat16) * (FP8_MAX / 4)
    return values.clamp(-FP8_MAX, FP8_MAX).to(FP8)


def random_scales(*shape: int) -> torch.Tensor:
    """They give `random_codes` a deviation near 1, and are positive whatever is drawn."""
    return (torch.rand(shape).abs() + 0.5) * (4 / FP8_MAX)


def get_inputs() -> list[torch.Tensor]:
    return [random_codes(m, k), random_scales(m, 1), random_codes(n, k), random_scales(n, 1)]


def get_init_inputs() -> list[object]:
    return []
