"""Linear layer, normalization of each row, then addition of and product with a second input."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(
        self, in_features: int, out_features: int, eps: float = 1e-5, momentum: float = 0.1
    ) -> None:
        super().__init__()
        self.bmm = nn.Linear(in_features, out_features)
        self.instance_norm = nn.InstanceNorm2d(1, eps=eps, momentum=momentum)

    def forward(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        x = self.bmm(x)
        # Each row becomes an image of one channel, so it is normalized over its features.
        x = x.unsqueeze(1).unsqueeze(1)
        x = self.instance_norm(x)
        x = x.squeeze(1).squeeze(1)
        x = x + y
        return x * y


batch_size = 1024
in_features = 8192
out_features = 8192


def get_inputs() -> list[torch.Tensor]:
    x = torch.rand(batch_size, in_features)
    y = torch.rand(batch_size, out_features)
    return [x, y]


def get_init_inputs() -> list[object]:
    return [in_features, out_features]
