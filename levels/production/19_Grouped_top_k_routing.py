"""DeepSeek-V3's router, which picks 8 experts for each token from the best 4 of 8 groups.

    score  = sigmoid(logits)
    biased = score + bias

The experts form 8 equal groups of neighbours. A group's merit is the sum of its two largest biased
scores. From the 4 groups of most merit, the 8 experts with the largest biased scores are picked,
the largest first. A pick's weight is 2.5 times its score, without the bias, over the sum of the
picked scores plus 1e-20. Either of two that tie may be taken.

logits is bf16 [tokens, experts] and bias is float32 [experts]. The outputs are the float32 weights
and the int32 expert ids, both [tokens, 8]. All are row-major, and the arithmetic is float32.

Shapes: AMD-AGI/AgentKernelArena at d6f7c8a, tasks/torch2flydsl/moe_biased_grouped_topk_kernel.
"""

import torch
from torch import nn

tokens = 64
experts = 256
groups = 8
kept_groups = 4
top_k = 8
route_scale = 2.5

WORKLOAD_AXES = {
    "tokens": {"min": 1, "max": 8192},
    "experts": {"values": [64, 128, 256]},
    "groups": {"values": [8]},
    "kept_groups": {"values": [4]},
    "top_k": {"values": [8]},
}
WORKLOAD_SHAPES = [
    {"tokens": 64, "experts": 256},
    {"tokens": 256, "experts": 256},
    {"tokens": 1024, "experts": 256},
]


class Model(nn.Module):
    def forward(
        self, logits: torch.Tensor, bias: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        scores = logits.to(bias.dtype).sigmoid()
        biased = (scores + bias).unflatten(1, (groups, -1))
        merits = biased.topk(2).values.sum(dim=2)
        kept = merits.topk(kept_groups).indices
        is_dropped = torch.ones_like(merits, dtype=torch.bool).scatter(1, kept, False)
        candidates = biased.masked_fill(is_dropped[..., None], -torch.inf).flatten(1)
        expert_ids = candidates.topk(top_k).indices
        picked = scores.gather(1, expert_ids)
        weights = route_scale * picked / (picked.sum(dim=1, keepdim=True) + 1e-20)
        return weights, expert_ids.int()


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(tokens, experts, dtype=torch.bfloat16), torch.randn(experts) * 0.1]


def get_init_inputs() -> list[object]:
    return []
