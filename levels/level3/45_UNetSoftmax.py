"""A four-level U-Net whose activation is a softmax over the width axis."""

import torch
from torch import nn


class DoubleConv(nn.Module):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.double_conv = nn.Sequential(
            nn.Conv2d(in_channels, out_channels, kernel_size=3, padding=1),
            nn.BatchNorm2d(out_channels),
            nn.Softmax(dim=-1),
            nn.Conv2d(out_channels, out_channels, kernel_size=3, padding=1),
            nn.BatchNorm2d(out_channels),
            nn.Softmax(dim=-1),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.double_conv(x)


class Model(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, features: int) -> None:
        super().__init__()
        self.encoder1 = DoubleConv(in_channels, features)
        self.pool1 = nn.MaxPool2d(2)
        self.encoder2 = DoubleConv(features, 2 * features)
        self.pool2 = nn.MaxPool2d(2)
        self.encoder3 = DoubleConv(2 * features, 4 * features)
        self.pool3 = nn.MaxPool2d(2)
        self.encoder4 = DoubleConv(4 * features, 8 * features)
        self.pool4 = nn.MaxPool2d(2)
        self.bottleneck = DoubleConv(8 * features, 16 * features)
        self.upconv4 = nn.ConvTranspose2d(16 * features, 8 * features, kernel_size=2, stride=2)
        self.decoder4 = DoubleConv(16 * features, 8 * features)
        self.upconv3 = nn.ConvTranspose2d(8 * features, 4 * features, kernel_size=2, stride=2)
        self.decoder3 = DoubleConv(8 * features, 4 * features)
        self.upconv2 = nn.ConvTranspose2d(4 * features, 2 * features, kernel_size=2, stride=2)
        self.decoder2 = DoubleConv(4 * features, 2 * features)
        self.upconv1 = nn.ConvTranspose2d(2 * features, features, kernel_size=2, stride=2)
        self.decoder1 = DoubleConv(2 * features, features)
        self.final_conv = nn.Conv2d(features, out_channels, kernel_size=1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skip1 = self.encoder1(x)
        skip2 = self.encoder2(self.pool1(skip1))
        skip3 = self.encoder3(self.pool2(skip2))
        skip4 = self.encoder4(self.pool3(skip3))
        x = self.bottleneck(self.pool4(skip4))
        x = self.decoder4(torch.cat([self.upconv4(x), skip4], dim=1))
        x = self.decoder3(torch.cat([self.upconv3(x), skip3], dim=1))
        x = self.decoder2(torch.cat([self.upconv2(x), skip2], dim=1))
        x = self.decoder1(torch.cat([self.upconv1(x), skip1], dim=1))
        return self.final_conv(x)


batch_size = 8
in_channels = 8
out_channels = 4
height = 64
width = 512
features = 64


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(batch_size, in_channels, height, width)]


def get_init_inputs() -> list[object]:
    return [in_channels, out_channels, features]
