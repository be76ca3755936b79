"""Dynamic quantisation to MXFP4, with the scale rounded up so that no value is clipped.

    scales = the least power of two, from 2^-126 up, that is at least max(abs(x)) / 6
    codes  = x / scales

The maximum is over each 32 neighbours in a row. x is bf16 [tokens, width]. The outputs are the
packed codes, [tokens, width / 2] bytes, and the scales, [tokens, width / 32]. All are row-major.

MXFP4 holds two E2M1 codes in a byte, with the even index in the low four bits. Bit 3 of a code is
its sign, and the others pick a magnitude from 0, 0.5, 1, 1.5, 2, 3, 4 and 6. Each 32 values along a
row share an E8M0 scale, which multiplies them by 2^(byte - 127).

A value goes to the nearest magnitude, and a tie to the even code, so 2.5 becomes 2 and 3.5 becomes
4. It keeps its sign even if it becomes zero.

Shapes: AMD-AGI/AgentKernelArena at d6f7c8a, tasks/torch2flydsl/quant_mxfp4_kernel.
"""

import torch
from torch import nn

tokens = 4097
width = 256
block = 32

WORKLOAD_AXES = {
    "tokens": {"min": 1, "max": 8192},
    "width": {"min": 32, "max": 8192, "multiple_of": 32},
    "block": {"values": [32]},
}
WORKLOAD_SHAPES = [{"tokens": 4097, "width": 256}]


def encode(values: torch.Tensor) -> torch.Tensor:
    """E2M1's magnitudes are 0.5 apart up to 2, then 1 apart up to 4, and then 2 apart."""
    sizes = values.abs().clamp(max=6)
    steps = torch.where(sizes < 2, sizes * 2, torch.where(sizes < 4, sizes + 2, sizes / 2 + 4))
    return steps.round().to(torch.uint8) | (values.signbit().to(torch.uint8) << 3)


class Model(nn.Module):
    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        blocks = x.float().unflatten(1, (-1, block))
        fraction, exponent = blocks.abs().amax(dim=2).clamp(min=2.0**-124).frexp()
        # 6 is 0.75 * 2^3, and E8M0's bias is 127.
        scales = (exponent + (fraction > 0.75) + 124).to(torch.uint8).view(torch.float8_e8m0fnu)
        codes = encode(blocks / scales.float()[..., None]).flatten(1)
        packed = codes[:, 0::2] | (codes[:, 1::2] << 4)
        return packed.view(torch.float4_e2m1fn_x2), scales


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(tokens, width, dtype=torch.bfloat16)]


def get_init_inputs() -> list[object]:
    return []
