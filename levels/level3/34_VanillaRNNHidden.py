"""An Elman RNN stepped over a sequence, returning the output of every step."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, input_size: int, hidden_size: int, output_size: int) -> None:
        super().__init__()
        self.i2h = nn.Linear(input_size + hidden_size, hidden_size)
        self.h2o = nn.Linear(hidden_size, output_size)
        self.tanh = nn.Tanh()

    def forward(self, x: torch.Tensor, h0: torch.Tensor) -> torch.Tensor:
        hidden = h0
        outputs = []
        for step in x:
            hidden = self.tanh(self.i2h(torch.cat([step, hidden], dim=1)))
            outputs.append(self.h2o(hidden))
        return torch.stack(outputs)


batch_size = 8
input_size = 1024
hidden_size = 256
output_size = 128
sequence_length = 256


def get_inputs() -> list[torch.Tensor]:
    x = torch.rand(sequence_length, batch_size, input_size)
    h0 = torch.rand(batch_size, hidden_size)
    return [x, h0]


def get_init_inputs() -> list[object]:
    return [input_size, hidden_size, output_size]
