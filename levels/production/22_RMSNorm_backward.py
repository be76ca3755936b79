"""The backward pass of RMSNorm, y = x * inverse_rms * weight, in bfloat16.

    grad_y       bfloat16 [rows, width], the upstream gradient
    x            bfloat16 [rows, width]
    weight       bfloat16 [width]
    inverse_rms  float32 [rows]: the forward pass's 1 / sqrt(mean(x^2) + 1e-6)
    returns      grad_x, bfloat16 [rows, width], and grad_weight, float32 [width]

With n = x * inverse_rms and g = grad_y * weight:

    grad_x      = inverse_rms * (g - n * mean(g * n)), where the mean is over the row
    grad_weight = the sum of grad_y * n over all rows

Sums are in float32. n and g may be rounded to bfloat16 before them, and grad_x is rounded.

Shapes: AMD-AGI/AgentKernelArena d877fa1,
tasks/triton/normalization/rms_norm_backward/bf16_h4096/workloads.json.
"""

import torch
from torch import nn


class Model(nn.Module):
    def forward(
        self, grad_y: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, inverse_rms: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        normalized = x.float() * inverse_rms[:, None]
        weighted = grad_y.float() * weight
        projection = (weighted * normalized).mean(-1, keepdim=True)
        grad_x = inverse_rms[:, None] * (weighted - normalized * projection)
        return grad_x.to(x.dtype), (grad_y * normalized).sum(0)


rows = 2048
width = 4096

WORKLOAD_AXES = {
    "rows": {"min": 1, "max": 32768},
    "width": {"min": 64, "max": 8192, "multiple_of": 8},
}
WORKLOAD_SHAPES = [{"rows": 2048, "width": 4096}, {"rows": 32768, "width": 4096}]


def get_inputs() -> list[torch.Tensor]:
    grad_y = torch.randn(rows, width, dtype=torch.bfloat16)
    x = torch.randn(rows, width, dtype=torch.bfloat16)
    weight = torch.randn(width, dtype=torch.bfloat16)
    return [grad_y, x, weight, torch.rsqrt(x.float().square().mean(-1) + 1e-6)]


def get_init_inputs() -> list[object]:
    return []
