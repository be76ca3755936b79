"""Dynamic quantisation to fp8, with a scale for each 128 values.

    scales = max(max(abs(x)), 1e-10) / the largest fp8 number
    codes  = x / scales

The inner maximum is over each 128 neighbours in a row. x is bf16 [tokens, width]. The outputs are
the fp8 codes, [tokens, width], and the float32 scales, [tokens, width / 128]. All are row-major,
and the arithmetic is float32. A code is clamped to the largest fp8 number, and is rounded to the
nearest, with ties to even.

fp8 is E4M3: OCP's, whose largest value is 448, or on gfx942 FNUZ, whose largest is 240.

Shapes: AMD-AGI/AgentKernelArena at d6f7c8a, tasks/torch2flydsl/per_1x128_fp8_quant_kernel.
"""

import torch
from torch import nn

ARCH = "gfx950"
FP8 = torch.float8_e4m3fnuz if ARCH == "gfx942" else torch.float8_e4m3fn
FP8_MAX = torch.finfo(FP8).max

tokens = 4096
width = 4096
block = 128

WORKLOAD_AXES = {
    "tokens": {"min": 1, "max": 8192},
    "width": {"min": 128, "max": 16384, "multiple_of": 128},
    "block": {"values": [128]},
}
WORKLOAD_SHAPES = [{"tokens": 4096, "width": 4096}]


class Model(nn.Module):
    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        blocks = x.float().unflatten(1, (-1, block))
        scales = blocks.abs().amax(dim=2).clamp(min=1e-10) / FP8_MAX
        codes = (blocks / scales[..., None]).clamp(-FP8_MAX, FP8_MAX)
        return codes.flatten(1).to(FP8), scales


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(tokens, width, dtype=torch.bfloat16)]


def get_init_inputs() -> list[object]:
    return []
