"""A stacked LSTM that starts from random states, with a linear layer on the last step."""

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

    def forward(
        self, x: torch.Tensor, h0: torch.Tensor | None = None, c0: torch.Tensor | None = None
    ) -> torch.Tensor:
        shape = (self.lstm.num_layers, x.shape[0], self.lstm.hidden_size)
        # Drawn first and cast afterwards, so that a seed gives the same states in every dtype.
        if h0 is None:
            h0 = torch.randn(shape, device=x.device).to(x.dtype)
        if c0 is None:
            c0 = torch.randn(shape, device=x.device).to(x.dtype)
        steps, _ = self.lstm(x, (h0, c0))
        return self.fc(steps[:, -1])


batch_size = 10
sequence_length = 512
input_size = 128
hidden_size = 256
num_layers = 6
output_size = 10
dropout = 0.0


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(batch_size, sequence_length, input_size)]


def get_init_inputs() -> list[object]:
    return [input_size, hidden_size, num_layers, output_size, dropout]
