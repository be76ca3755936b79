"""A mixture of experts in bf16, after routing. Each expert is a gated MLP with GELU.

    gate, up = the first and the second half of gate_up[e] @ x[t]
    y[t, e]  = down[e] @ (gelu(gate) * up)
    out[t]   = sum over s of route_weights[t, s] * y[t, expert_ids[t, s]]
    gelu(v)  = v / 2 * (1 + tanh(sqrt(2 / pi) * (v + 0.044715 * v^3)))

x and out are bf16 [tokens, width]. gate_up is bf16 [experts, 2 * inner, width], and down is bf16
[experts, width, inner]. expert_ids is int32 and route_weights is float32, both [tokens, 8]. All are
row-major. A token's expert ids are distinct and in no order. An expert may get no token, or all of
them.

Sums are kept in float32. The reference rounds gate, up, the activation, its product with up, y and
out to the nearest bf16, and a kernel may keep more bits.

Shapes: AMD-AGI/AgentKernelArena at d6f7c8a, tasks/image_kernel/mi355x_vllm_triton_fused_moe_gemma4.
"""

import torch
from torch import nn
from torch.nn import functional

tokens = 64
experts = 128
width = 2816
inner = 352
top_k = 8

WORKLOAD_AXES = {
    "tokens": {"min": 1, "max": 8192},
    "experts": {"min": 8, "max": 128},
    "width": {"min": 64, "max": 4096, "multiple_of": 64},
    "inner": {"min": 32, "max": 512, "multiple_of": 32},
    "top_k": {"values": [8]},
}
WORKLOAD_SHAPES = [
    {"name": "decode", "tokens": 64, "experts": 128, "width": 2816, "inner": 352},
    {"name": "prefill", "tokens": 1080, "experts": 128, "width": 2816, "inner": 352},
]


class Model(nn.Module):
    def forward(
        self,
        x: torch.Tensor,
        gate_up: torch.Tensor,
        down: torch.Tensor,
        expert_ids: torch.Tensor,
        route_weights: torch.Tensor,
    ) -> torch.Tensor:
        ids, order = expert_ids.flatten().sort()
        starts = torch.searchsorted(ids, torch.arange(1, len(down), device=ids.device)).tolist()
        out = route_weights.new_zeros(x.shape)
        for expert, slots in enumerate(order.tensor_split(starts)):
            if len(slots):
                rows = slots // expert_ids.shape[1]
                gate, up = (x[rows] @ gate_up[expert].T).chunk(2, dim=1)
                y = (functional.gelu(gate, approximate="tanh") * up) @ down[expert].T
                out.index_add_(0, rows, y * route_weights.flatten()[slots, None])
        return out.bfloat16()


def get_inputs() -> list[torch.Tensor]:
    x = torch.randn(tokens, width, dtype=torch.bfloat16)
    gate_up = torch.randn(experts, 2 * inner, width, dtype=torch.bfloat16) * width**-0.5
    down = torch.randn(experts, width, inner, dtype=torch.bfloat16) * inner**-0.5
    logits, expert_ids = torch.randn(tokens, experts).topk(top_k)
    return [x, gate_up, down, expert_ids.int(), logits.softmax(dim=1)]


def get_init_inputs() -> list[object]:
    return []
