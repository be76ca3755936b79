"""MobileNetV1: a strided stem, thirteen depthwise-separable blocks, and a linear head."""

import torch
from torch import nn


def separable(in_channels: int, out_channels: int, stride: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, in_channels, 3, stride, padding=1, groups=in_channels, bias=False),
        nn.BatchNorm2d(in_channels),
        nn.ReLU(),
        nn.Conv2d(in_channels, out_channels, 1, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(),
    )


class Model(nn.Module):
    def __init__(
        self, num_classes: int = 1000, input_channels: int = 3, alpha: float = 1.0
    ) -> None:
        super().__init__()
        channels = int(32 * alpha)
        stem = nn.Sequential(
            nn.Conv2d(input_channels, channels, 3, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(channels),
            nn.ReLU(),
        )
        blocks = []
        # Channels before scaling by alpha, number of blocks, stride of the first block.
        stages = [(64, 1, 1), (128, 2, 2), (256, 2, 2), (512, 6, 2), (1024, 2, 2)]
        for base_channels, depth, stride in stages:
            out_channels = int(base_channels * alpha)
            for i in range(depth):
                blocks.append(separable(channels, out_channels, stride if i == 0 else 1))
                channels = out_channels
        self.model = nn.Sequential(stem, *blocks, nn.AvgPool2d(7))
        self.fc = nn.Linear(channels, num_classes)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.fc(self.model(x).flatten(1))


batch_size = 10
input_channels = 3
height = 224
width = 224
num_classes = 1000
alpha = 1.0


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(batch_size, input_channels, height, width)]


def get_init_inputs() -> list[object]:
    return [num_classes, input_channels, alpha]
