"""Stages of two 3x3 convolutions and a max pool, then a spatial mean and a linear head."""

import torch
from torch import nn


def stage(in_channels: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel_size=3, padding=1),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(),
        nn.Conv2d(out_channels, out_channels, kernel_size=3, padding=1),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(),
        nn.MaxPool2d(2),
    )


class Model(nn.Module):
    def __init__(
        self, input_channels: int, stages: int, block_widths: list[int], output_classes: int
    ) -> None:
        super().__init__()
        channels = [input_channels, *block_widths]
        self.feature_extractor = nn.Sequential(
            *(stage(channels[i], channels[i + 1]) for i in range(stages))
        )
        self.fc = nn.Linear(channels[stages], output_classes)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.fc(self.feature_extractor(x).mean(dim=(2, 3)))


batch_size = 8
input_channels = 3
image_height = 224
image_width = 224
stages = 3
block_widths = [64, 128, 256]
output_classes = 10


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(batch_size, input_channels, image_height, image_width)]


def get_init_inputs() -> list[object]:
    return [input_channels, stages, block_widths, output_classes]
