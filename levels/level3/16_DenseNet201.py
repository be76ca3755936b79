"""DenseNet-201 without 1x1 bottlenecks: four dense blocks with transitions between them."""

import torch
import torch.nn.functional as F
from torch import nn


def dense_layer(in_channels: int, growth_rate: int) -> nn.Sequential:
    return nn.Sequential(
        nn.BatchNorm2d(in_channels),
        nn.ReLU(),
        nn.Conv2d(in_channels, growth_rate, kernel_size=3, padding=1, bias=False),
        nn.Dropout(0.0),
    )


class DenseBlock(nn.Module):
    def __init__(self, num_layers: int, num_input_features: int, growth_rate: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            dense_layer(num_input_features + i * growth_rate, growth_rate)
            for i in range(num_layers)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for layer in self.layers:
            x = torch.cat([x, layer(x)], dim=1)
        return x


class Transition(nn.Module):
    def __init__(self, num_input_features: int, num_output_features: int) -> None:
        super().__init__()
        self.transition = nn.Sequential(
            nn.BatchNorm2d(num_input_features),
            nn.ReLU(),
            nn.Conv2d(num_input_features, num_output_features, kernel_size=1, bias=False),
            nn.AvgPool2d(2),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.transition(x)


class Model(nn.Module):
    def __init__(self, growth_rate: int = 32, num_classes: int = 1000) -> None:
        super().__init__()
        channels = 64
        self.features = nn.Sequential(
            nn.Conv2d(3, channels, kernel_size=7, stride=2, padding=3, bias=False),
            nn.BatchNorm2d(channels),
            nn.ReLU(),
            nn.MaxPool2d(kernel_size=3, stride=2, padding=1),
        )
        self.dense_blocks = nn.ModuleList()
        self.transition_layers = nn.ModuleList()
        for i, depth in enumerate([6, 12, 48, 32]):
            if i > 0:
                self.transition_layers.append(Transition(channels, channels // 2))
                channels //= 2
            self.dense_blocks.append(DenseBlock(depth, channels, growth_rate))
            channels += depth * growth_rate
        self.final_bn = nn.BatchNorm2d(channels)
        self.classifier = nn.Linear(channels, num_classes)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.features(x)
        for i, block in enumerate(self.dense_blocks):
            if i > 0:
                x = self.transition_layers[i - 1](x)
            x = block(x)
        x = F.relu(self.final_bn(x))
        return self.classifier(F.adaptive_avg_pool2d(x, 1).flatten(1))


batch_size = 10
num_classes = 10
height = 224
width = 224


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(batch_size, 3, height, width)]


def get_init_inputs() -> list[object]:
    return [32, num_classes]
