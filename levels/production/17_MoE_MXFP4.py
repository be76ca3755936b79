"""A mixture of experts in MXFP4, one of them shared, after routing. Each is a gated MLP with SiLU.

    gate, up = the first and the second half of gate_up[e] @ x[t]
    y[t, e]  = down[e] @ (silu(gate) * up)
    out[t]   = sum over s of route_weights[t, s] * y[t, expert_ids[t, s]]

In values, x is [tokens, width], gate_up is [experts + 1, 2 * inner, width] and down is
[experts + 1, width, inner]. Each is packed along its last axis, and is followed by its scales. out
is bf16 [tokens, width]. All are row-major, and none is shuffled.

expert_ids is int32 and route_weights is float32, both [tokens, 9]. The last column names the shared
expert, which is the last of the weights, and gives it the weight 1. A token's expert ids are
distinct and in no order. An expert may get no token, or all of them.

MXFP4 holds two E2M1 codes in a byte, with the even index in the low four bits. Bit 3 of a code is
its sign, and the others pick a magnitude from 0, 0.5, 1, 1.5, 2, 3, 4 and 6. Each 32 values along a
row share an E8M0 scale, which multiplies them by 2^(byte - 127).

Sums are kept in float32. The reference rounds gate, up, the activation, its product with up, y and
out to the nearest bf16, and a kernel may keep more bits. The input of down is not quantised again,
so that no rounding edge enters the result.

Shapes: gpu-mode/reference-kernels at f83cb92, problems/amd_202602/moe-mxfp4.
"""

import torch
from torch import nn
from torch.nn import functional

tokens = 16
experts = 256
width = 7168
inner = 256
top_k = 8
block = 32

WORKLOAD_AXES = {
    "tokens": {"min": 1, "max": 1024},
    "experts": {"min": 8, "max": 256},
    "width": {"min": 64, "max": 7168, "multiple_of": 64},
    "inner": {"min": 64, "max": 512, "multiple_of": 64},
    "top_k": {"values": [8]},
    "block": {"values": [32]},
}
WORKLOAD_SHAPES = [
    {"tokens": 16, "experts": 256, "width": 7168, "inner": 256},
    {"tokens": 128, "experts": 256, "width": 7168, "inner": 256},
    {"tokens": 512, "experts": 256, "width": 7168, "inner": 256},
]


def decode(packed: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """MXFP4 rows as bf16, which holds their values exactly."""
    pairs = packed.view(torch.uint8)
    codes = torch.stack([pairs & 15, pairs >> 4], dim=-1).view(*scales.shape, block)
    steps = (codes & 7).bfloat16()
    magnitudes = torch.where(steps < 4, steps / 2, torch.where(steps < 7, steps - 2, 6))
    values = torch.where(codes < 8, magnitudes, -magnitudes)
    return (values * scales.bfloat16()[..., None]).flatten(-2)


def project(rows: torch.Tensor, counts: list[int], weights: torch.Tensor) -> torch.Tensor:
    """The rows are grouped by expert, and each is multiplied by its expert's matrix."""
    pairs = zip(rows.split(counts), weights.mT, strict=True)
    return torch.cat([part @ weight for part, weight in pairs if len(part)])


class Model(nn.Module):
    def forward(
        self,
        x: torch.Tensor,
        x_scales: torch.Tensor,
        gate_up: torch.Tensor,
        gate_up_scales: torch.Tensor,
        down: torch.Tensor,
        down_scales: torch.Tensor,
        expert_ids: torch.Tensor,
        route_weights: torch.Tensor,
    ) -> torch.Tensor:
        x = decode(x, x_scales)
        ids, order = expert_ids.flatten().sort()
        starts = torch.searchsorted(ids, torch.arange(1, len(down), device=ids.device)).tolist()
        slots_by_expert = order.tensor_split(starts)
        out = route_weights.new_zeros(x.shape)
        # One expert at a time would take many more operators, and all at once too much memory.
        for some in (slice(first, first + 32) for first in range(0, len(down), 32)):
            counts = [len(slots) for slots in slots_by_expert[some]]
            if any(counts):
                slots = torch.cat(slots_by_expert[some])
                rows = slots // expert_ids.shape[1]
                weights = decode(gate_up[some], gate_up_scales[some])
                gate, up = project(x[rows], counts, weights).chunk(2, dim=1)
                weights = decode(down[some], down_scales[some])
                y = project(functional.silu(gate) * up, counts, weights)
                out.index_add_(0, rows, y * route_weights.flatten()[slots, None])
        return out.bfloat16()


def random_mxfp4(*rows: int, depth: int, largest_scale: int) -> list[torch.Tensor]:
    packed = torch.randint(256, (*rows, depth // 2), dtype=torch.uint8)
    scales = largest_scale - torch.randint(4, (*rows, depth // block), dtype=torch.uint8)
    return [packed.view(torch.float4_e2m1fn_x2), scales.view(torch.float8_e8m0fnu)]


def get_inputs() -> list[torch.Tensor]:
    x = random_mxfp4(tokens, depth=width, largest_scale=127)
    gate_up = random_mxfp4(experts + 1, 2 * inner, depth=width, largest_scale=120)
    down = random_mxfp4(experts + 1, width, depth=inner, largest_scale=122)
    logits, expert_ids = torch.randn(tokens, experts).topk(top_k)
    expert_ids = functional.pad(expert_ids.int(), (0, 1), value=experts)
    route_weights = functional.pad(logits.softmax(dim=1), (0, 1), value=1)
    return [*x, *gate_up, *down, expert_ids, route_weights]


def get_init_inputs() -> list[object]:
    return []
