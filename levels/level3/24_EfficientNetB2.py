"""A network after EfficientNet-B2: five MBConv blocks whose gates replace the features."""

import torch
from torch import nn


def mbconv(in_channels: int, out_channels: int, stride: int, expand_ratio: int) -> nn.Sequential:
    hidden = in_channels * expand_ratio
    return nn.Sequential(
        nn.Conv2d(in_channels, hidden, 1, bias=False),
        nn.BatchNorm2d(hidden),
        nn.ReLU(),
        nn.Conv2d(hidden, hidden, 3, stride, padding=1, groups=hidden, bias=False),
        nn.BatchNorm2d(hidden),
        nn.ReLU(),
        # The squeeze-excite gate is passed on instead of scaling its input: the map is now 1x1.
        nn.AdaptiveAvgPool2d(1),
        nn.Conv2d(hidden, hidden // 4, 1, bias=False),
        nn.ReLU(),
        nn.Conv2d(hidden // 4, hidden, 1, bias=False),
        nn.Sigmoid(),
        nn.Conv2d(hidden, out_channels, 1, bias=False),
        nn.BatchNorm2d(out_channels),
    )


class Model(nn.Module):
    def __init__(self, num_classes: int = 1000) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 32, 3, stride=2, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(32)
        self.relu = nn.ReLU()
        self.mbconv1 = mbconv(32, 96, stride=1, expand_ratio=3)
        self.mbconv2 = mbconv(96, 144, stride=2, expand_ratio=6)
        self.mbconv3 = mbconv(144, 192, stride=2, expand_ratio=6)
        self.mbconv4 = mbconv(192, 288, stride=2, expand_ratio=6)
        self.mbconv5 = mbconv(288, 384, stride=1, expand_ratio=6)
        self.conv_final = nn.Conv2d(384, 1408, 1, bias=False)
        self.bn_final = nn.BatchNorm2d(1408)
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.fc = nn.Linear(1408, num_classes)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.relu(self.bn1(self.conv1(x)))
        x = self.mbconv1(x)
        x = self.mbconv2(x)
        x = self.mbconv3(x)
        x = self.mbconv4(x)
        x = self.mbconv5(x)
        x = self.relu(self.bn_final(self.conv_final(x)))
        return self.fc(self.avgpool(x).flatten(1))


batch_size = 2
num_classes = 1000


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(batch_size, 3, 224, 224)]


def get_init_inputs() -> list[object]:
    return [num_classes]
