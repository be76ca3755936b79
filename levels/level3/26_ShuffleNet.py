"""A network after ShuffleNet: a stem and three stages of units that keep the resolution."""

import torch
import torch.nn.functional as F
from torch import nn


class ChannelShuffle(nn.Module):
    def __init__(self, groups: int) -> None:
        super().__init__()
        self.groups = groups

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.unflatten(1, (self.groups, -1)).transpose(1, 2).flatten(1, 2)


class ShuffleUnit(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, groups: int = 3) -> None:
        super().__init__()
        hidden = out_channels // 4
        self.conv1 = nn.Conv2d(in_channels, hidden, 1, groups=groups, bias=False)
        self.bn1 = nn.BatchNorm2d(hidden)
        self.conv2 = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden, bias=False)
        self.bn2 = nn.BatchNorm2d(hidden)
        self.conv3 = nn.Conv2d(hidden, out_channels, 1, groups=groups, bias=False)
        self.bn3 = nn.BatchNorm2d(out_channels)
        self.shuffle = ChannelShuffle(groups)
        self.shortcut = nn.Sequential()
        if in_channels != out_channels:
            self.shortcut.append(nn.Conv2d(in_channels, out_channels, 1, bias=False))
            self.shortcut.append(nn.BatchNorm2d(out_channels))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = F.relu(self.bn1(self.conv1(x)))
        y = self.shuffle(self.bn2(self.conv2(y)))
        y = F.relu(self.bn3(self.conv3(y)))
        return y + self.shortcut(x)


def stage(in_channels: int, out_channels: int, depth: int, groups: int) -> nn.Sequential:
    return nn.Sequential(
        ShuffleUnit(in_channels, out_channels, groups),
        *(ShuffleUnit(out_channels, out_channels, groups) for _ in range(depth - 1)),
    )


class Model(nn.Module):
    def __init__(
        self,
        num_classes: int = 1000,
        groups: int = 3,
        stages_repeats: list[int] = [3, 7, 3],  # noqa: B006
        stages_out_channels: list[int] = [24, 240, 480, 960],  # noqa: B006
    ) -> None:
        super().__init__()
        channels = stages_out_channels
        self.conv1 = nn.Conv2d(3, channels[0], 3, stride=2, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(channels[0])
        self.maxpool = nn.MaxPool2d(kernel_size=3, stride=2, padding=1)
        self.stage2 = stage(channels[0], channels[1], stages_repeats[0], groups)
        self.stage3 = stage(channels[1], channels[2], stages_repeats[1], groups)
        self.stage4 = stage(channels[2], channels[3], stages_repeats[2], groups)
        self.conv5 = nn.Conv2d(channels[3], 1024, 1, bias=False)
        self.bn5 = nn.BatchNorm2d(1024)
        self.fc = nn.Linear(1024, num_classes)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.maxpool(F.relu(self.bn1(self.conv1(x))))
        x = self.stage4(self.stage3(self.stage2(x)))
        x = F.relu(self.bn5(self.conv5(x)))
        return self.fc(F.adaptive_avg_pool2d(x, 1).flatten(1))


batch_size = 10
input_channels = 3
height = 224
width = 224
num_classes = 1000


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(batch_size, input_channels, height, width)]


def get_init_inputs() -> list[object]:
    return [num_classes]
