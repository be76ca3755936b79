"""An fp8 matrix product with a scale for each 128 activations and each 128 x 128 weights.

    c[i, j] = sum over l of a[i, l] * a_scales[i, l // 128] * b[j, l] * b_scales[j // 128, l // 128]

a is fp8 [m, k] and b is fp8 [n, k]. The scales are positive float32: a_scales is [m, k / 128] and
b_scales is [ceil(n / 128), k / 128], so the last block of b may have fewer rows. c is bf16 [m, n].
All are row-major. The arithmetic is float32, and c is rounded once to the nearest bf16.

fp8 is E4M3: OCP's, whose largest value is 448, or on gfx942 FNUZ, whose largest is 240.

Shapes: gpu-mode/reference-kernels at f83cb92, problems/amd/fp8-mm. The one for decoding is from
AMD-AGI/AgentKernelArena at d6f7c8a, tasks/image_kernel/mi355x_vllm_ck_a8w8_blockscale_gemm.
"""

import torch
from torch import nn

ARCH = "gfx950"
FP8 = torch.float8_e4m3fnuz if ARCH == "gfx942" else torch.float8_e4m3fn
FP8_MAX = torch.finfo(FP8).max

m = 64
n = 2624
k = 6144
block = 128

WORKLOAD_AXES = {
    "m": {"min": 1, "max": 8192},
    "n": {"min": 64, "max": 8192, "multiple_of": 64},
    "k": {"min": 128, "max": 8192, "multiple_of": 128},
    "block": {"values": [128]},
}
WORKLOAD_SHAPES = [
    {"name": "decode", "m": 64, "n": 2624, "k": 6144},
    {"m": 1024, "n": 576, "k": 7168},
    {"m": 1024, "n": 1536, "k": 7168},
    {"m": 1024, "n": 7168, "k": 2048},
    {"m": 6144, "n": 576, "k": 7168},
    {"m": 6144, "n": 1536, "k": 7168},
    {"m": 6144, "n": 7168, "k": 2048},
]


def decode(codes: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """Each row has a scale for each block of its codes."""
    return (codes.float().unflatten(1, (-1, block)) * scales[..., None]).flatten(1)


class Model(nn.Module):
    def forward(
        self, a: torch.Tensor, a_scales: torch.Tensor, b: torch.Tensor, b_scales: torch.Tensor
    ) -> torch.Tensor:
        row_scales = b_scales.repeat_interleave(block, dim=0)[: len(b)]
        return (decode(a, a_scales) @ decode(b, row_scales).T).bfloat16()


def random_codes(*shape: int) -> torch.Tensor:
    """They fill fp8's range, as a quantiser's do."""
    values = torch.randn(shape, dtype=torch.bfloat16) * (FP8_MAX / 4)
    return values.clamp(-FP8_MAX, FP8_MAX).to(FP8)


def random_scales(*shape: int) -> torch.Tensor:
    """They give `random_codes` a deviation near 1, and are positive whatever is drawn."""
    return (torch.rand(shape).abs() + 0.5) * (4 / FP8_MAX)


def get_inputs() -> list[torch.Tensor]:
    a = [random_codes(m, k), random_scales(m, k // block)]
    b = [random_codes(n, k), random_scales((n + block - 1) // block, k // block)]
    return [*a, *b]


def get_init_inputs() -> list[object]:
    return []
