"""Dynamic quantisation to fp8, with one scale for the whole tensor.

    scale = max(max(abs(x)), 1e-10) / the largest fp8 number
    codes = x / scale

x is bf16 [tokens, width]. The outputs are the fp8 codes, [tokens, width], and the float32 scale,
[1]. All are row-major, and the arithmetic is float32. A code is clamped to the largest fp8 number,
and is rounded to the nearest, with ties to even.

fp8 is E4M3: OCP's, whose largest value is 448, or on gfx942 FNUZ, whose largest is 240.

Shapes: AMD-AGI/AgentKernelArena at d6f7c8a,
tasks/image_kernel/mi355x_vllm_hip_dynamic_per_tensor_quant.
"""

import torch
from torch import nn

ARCH = "gfx950"
FP8 = torch.float8_e4m3fnuz if ARCH == "gfx942" else torch.float8_e4m3fn
FP8_MAX = torch.finfo(FP8).max

tokens = 64
width = 4096

WORKLOAD_AXES = {
    "tokens": {"min": 1, "max": 8192},
    "width": {"min": 8, "max": 16384, "multiple_of": 8},
}
WORKLOAD_SHAPES = [{"tokens": 64, "width": 4096}]


class Model(nn.Module):
    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        values = x.float()
        scale = values.abs().amax().clamp(min=1e-10).view(1) / FP8_MAX
        return (values / scale).clamp(-FP8_MAX, FP8_MAX).to(FP8), scale


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(tokens, width, dtype=torch.bfloat16)]


def get_init_inputs() -> list[object]:
    return []
