"""A stacked LSTM that returns the final cell state of every layer."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int,
        output_size: int,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.lstm = nn.LSTM(input_size, hidden_size, num_layers, batch_first=True, dropout=dropout)
        self.fc = nn.Linear(hidden_size, output_size)

    def forward(self, x: torch.Tensor, h0: torch.Tensor, c0: torch.Tensor) -> torch.Tensor:
        steps, (_, cell) = self.lstm(x, (h0, c0))
        self.fc(steps[:, -1])  # Computed, but not returned.
        return cell


batch_size = 10
sequence_length = 512
input_size = 128
hidden_size = 256
num_layers = 6
output_size = 10
dropout = 0.0


def get_inputs() -> list[torch.Tensor]:
    x = torch.rand(batch_size, sequence_length, input_size)
    h0 = torch.rand(num_layers, batch_size, hidden_size)
    c0 = torch.rand(num_layers, batch_size, hidden_size)
    return [x, h0, c0]


def get_init_inputs() -> list[object]:
    return [input_size, hidden_size, num_layers, output_size, dropout]
