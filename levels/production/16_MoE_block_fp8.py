"""A mixture of experts in block-scaled fp8, after routing. Each expert is a gated MLP with SiLU.

    gate, up = the first and the second half of gate_up[e] @ x[t]
    y[t, e]  = down[e] @ (silu(gate) * up)
    out[t]   = sum over s of route_weights[t, s] * y[t, expert_ids[t, s]]

x is fp8 [tokens, width], gate_up is fp8 [experts, 2 * inner, width] and down is fp8
[experts, width, inner]. Each is followed by the positive float32 scales that multiply its codes:
one for each 128 values in a row of x, and one for each 128 x 128 block of a weight. So x_scales is
[tokens, width / 128], and down_scales is [experts, width / 128, inner / 128].

expert_ids is int32 and route_weights is float32, both [tokens, 8]. out is bf16 [tokens, width]. All
are row-major. A token's expert ids are distinct and in no order. An expert may get no token, or all
of them.

The arithmetic is float32. The reference rounds the input of down, and out, to the nearest bf16, and
a kernel may keep more bits. The input of down is not quantised again, so that no rounding edge
enters the result.

fp8 is E4M3: OCP's, whose largest value is 448, or on gfx942 FNUZ, whose largest is 240.

Shapes: AMD-AGI/AgentKernelArena at d6f7c8a, tasks/image_kernel/mi355x_vllm_ck_moe_2stage.
"""

import torch
from torch import nn
from torch.nn import functional

ARCH = "gfx950"
FP8 = torch.float8_e4m3fnuz if ARCH == "gfx942" else torch.float8_e4m3fn
FP8_MAX = torch.finfo(FP8).max

tokens = 7216
experts = 256
width = 3072
inner = 384
top_k = 8
block = 128

WORKLOAD_AXES = {
    "tokens": {"min": 1, "max": 8192},
    "experts": {"min": 8, "max": 256},
    "width": {"min": 128, "max": 4096, "multiple_of": 128},
    "inner": {"min": 128, "max": 512, "multiple_of": 128},
    "top_k": {"values": [8]},
    "block": {"values": [128]},
}
WORKLOAD_SHAPES = [{"tokens": 7216, "experts": 256, "width": 3072, "inner": 384}]


def decode(codes: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """A matrix that is cut into equal blocks, one for each scale."""
    blocks = codes.float().view(len(scales), -1, scales.shape[1], block)
    return (blocks * scales[:, None, :, None]).view(codes.shape)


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
        out = route_weights.new_zeros(x.shape)
        for expert, slots in enumerate(order.tensor_split(starts)):
            if len(slots):
                rows = slots // expert_ids.shape[1]
                weight = decode(gate_up[expert], gate_up_scales[expert])
                gate, up = (x[rows] @ weight.T).chunk(2, dim=1)
                hidden = (functional.silu(gate) * up).bfloat16().to(x.dtype)
                y = hidden @ decode(down[expert], down_scales[expert]).T
                out.index_add_(0, rows, y * route_weights.flatten()[slots, None])
        return out.bfloat16()


def random_codes(*shape: int) -> torch.Tensor:
    """They fill fp8's range, as a quantiser's do."""
    values = torch.randn(shape, dtype=torch.bfloat16) * (FP8_MAX / 4)
    return values.clamp(-FP8_MAX, FP8_MAX).to(FP8)


def random_scales(*shape: int, deviation: float = 1.0) -> torch.Tensor:
    """They give `random_codes` about this deviation, and are positive whatever is drawn."""
    return (torch.rand(shape).abs() + 0.5) * (deviation * 4 / FP8_MAX)


def random_weight(rows: int, depth: int) -> list[torch.Tensor]:
    scales = random_scales(experts, rows // block, depth // block, deviation=depth**-0.5)
    return [random_codes(experts, rows, depth), scales]


def get_inputs() -> list[torch.Tensor]:
    x = [random_codes(tokens, width), random_scales(tokens, width // block)]
    weights = [*random_weight(2 * inner, width), *random_weight(width, inner)]
    logits, expert_ids = torch.randn(tokens, experts).topk(top_k)
    return [*x, *weights, expert_ids.int(), logits.softmax(dim=1)]


def get_init_inputs() -> list[object]:
    return []
