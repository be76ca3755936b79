"""Cross entropy over a vocabulary: each row's loss, and the gradient of the logits.

    logits     bfloat16 [rows, classes], all finite
    targets    int64 [rows], each a class
    grad_loss  float32 [rows], the upstream gradient
    returns    loss, float32 [rows], and grad_logits, bfloat16 [rows, classes]

For each row, with lse = log(sum_c exp(logits[c])):

    loss           = lse - logits[target]
    grad_logits[c] = grad_loss * (exp(logits[c] - lse) - (1 if c == target else 0))

All arithmetic is in float32, and only grad_logits is rounded to bfloat16.

Shapes: gpu-mode/reference-kernels f83cb92, problems/princeton/cross_entropy_py/task.yml.
"""

import torch
from torch import nn


class Model(nn.Module):
    def forward(
        self, logits: torch.Tensor, targets: torch.Tensor, grad_loss: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        log_probabilities = logits.float().log_softmax(-1)
        loss = -log_probabilities.gather(1, targets[:, None])[:, 0]
        is_target = torch.arange(logits.shape[1], device=logits.device) == targets[:, None]
        probabilities = log_probabilities.exp()
        grad_logits = torch.where(is_target, probabilities - 1, probabilities) * grad_loss[:, None]
        return loss, grad_logits.to(logits.dtype)


rows = 4096
classes = 50264

WORKLOAD_AXES = {
    "rows": {"min": 1, "max": 4096},
    "classes": {"min": 64, "max": 131072, "multiple_of": 8},
}
WORKLOAD_SHAPES = [{"classes": 50264}, {"classes": 128256}]


def get_inputs() -> list[torch.Tensor]:
    logits = torch.randn(rows, classes, dtype=torch.bfloat16)
    return [logits, torch.randint(classes, (rows,)), torch.randn(rows)]


def get_init_inputs() -> list[object]:
    return []
