"""Mean hinge loss, max(1 - prediction * target, 0), for targets of -1 or +1."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()

    def forward(self, predictions: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        # targets broadcasts along the last axis, so the row length must equal batch_size.
        losses = torch.clamp(1 - predictions * targets, min=0)
        return torch.mean(losses)


batch_size = 32768
input_shape = (32768,)
dim = 1


def get_inputs() -> list[torch.Tensor]:
    predictions = torch.rand(batch_size, *input_shape)
    targets = torch.randint(0, 2, (batch_size,)).float() * 2 - 1
    return [predictions, targets]


def get_init_inputs() -> list[object]:
    return []
