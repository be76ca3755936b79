"""A mixture of experts with int4 weights, after routing. Each expert is a gated MLP with SiLU.

    gate, up = the first and the second half of gate_up[e] @ x[t]
    y[t, e]  = down[e] @ (silu(gate) * up)
    out[t]   = sum over s of route_weights[t, s] * y[t, expert_ids[t, s]]

x and out are bf16 [tokens, width]. In values, gate_up is [experts, 2 * inner, width] and down is
[experts, width, inner]. expert_ids is int32 and route_weights is float32, both [tokens, 8]. All are
row-major. A token's expert ids are distinct and in no order. An expert may get no token, or all of
them.

A weight is packed along its last axis, two codes to a uint8, with the even index in the low four
bits. It is followed by its positive bf16 scales, one for each 32 values along a row. A code is
unsigned, and stands for (code - 8) * scale, rounded to the nearest bf16.

Sums are kept in float32. The reference rounds gate, up, the activation, its product with up, y and
out to the nearest bf16, and a kernel may keep more bits.

Shapes: AMD-AGI/AgentKernelArena at d6f7c8a,
tasks/image_kernel/mi355x_vllm_triton_fused_moe_gptq_awq.
"""

import torch
from torch import nn
from torch.nn import functional

tokens = 7211
experts = 384
width = 7168
inner = 256
top_k = 8
group = 32

WORKLOAD_AXES = {
    "tokens": {"min": 1, "max": 8192},
    "experts": {"min": 8, "max": 384},
    "width": {"min": 64, "max": 7168, "multiple_of": 64},
    "inner": {"min": 32, "max": 512, "multiple_of": 32},
    "top_k": {"values": [8]},
    "group": {"values": [32]},
}
WORKLOAD_SHAPES = [{"tokens": 7211, "experts": 384, "width": 7168, "inner": 256}]


def decode(packed: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    codes = torch.stack([packed & 15, packed >> 4], dim=-1).view(*scales.shape, group)
    return ((codes.to(scales.dtype) - 8) * scales[..., None]).flatten(-2)


def project(rows: torch.Tensor, counts: list[int], weights: torch.Tensor) -> torch.Tensor:
    """The rows are grouped by expert, and each is multiplied by its expert's matrix."""
    pairs = zip(rows.split(counts), weights.mT, strict=True)
    return torch.cat([part @ weight for part, weight in pairs if len(part)])


class Model(nn.Module):
    def forward(
        self,
        x: torch.Tensor,
        gate_up: torch.Tensor,
        gate_up_scales: torch.Tensor,
        down: torch.Tensor,
        down_scales: torch.Tensor,
        expert_ids: torch.Tensor,
        route_weights: torch.Tensor,
    ) -> torch.Tensor:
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


def random_weight(rows: int, depth: int) -> list[torch.Tensor]:
    """The scales are positive whatever is drawn."""
    packed = torch.randint(256, (experts, rows, depth // 2), dtype=torch.uint8)
    scales = torch.rand(experts, rows, depth // group, dtype=torch.bfloat16).abs() + 0.5
    return [packed, scales * (depth**-0.5 / 4)]


def get_inputs() -> list[torch.Tensor]:
    x = torch.randn(tokens, width, dtype=torch.bfloat16)
    weights = [*random_weight(2 * inner, width), *random_weight(width, inner)]
    logits, expert_ids = torch.randn(tokens, experts).topk(top_k)
    return [x, *weights, expert_ids.int(), logits.softmax(dim=1)]


def get_init_inputs() -> list[object]:
    return []
