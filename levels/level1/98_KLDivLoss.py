"""Divergence KL(targets || predictions) between rows of probabilities, averaged over the batch."""

import torch
import torch.nn.functional as F
from torch import nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()

    def forward(self, predictions: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        return F.kl_div(torch.log(predictions), targets, reduction="batchmean")


batch_size = 16384
input_shape = (16384,)
dim = 1


def get_inputs() -> list[torch.Tensor]:
    scale = torch.rand(())
    predictions = torch.softmax(torch.rand(batch_size, *input_shape) * scale, dim=-1)
    targets = torch.softmax(torch.rand(batch_size, *input_shape), dim=-1)
    return [predictions, targets]


def get_init_inputs() -> list[object]:
    return []
