"""One step of an Elman RNN, which keeps its hidden state for the next call."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, input_size: int, hidden_size: int, output_size: int) -> None:
        super().__init__()
        # Not in the state dict, and drawn before the weights.
        self.hidden = torch.randn(batch_size, hidden_size)
        self.i2h = nn.Linear(input_size + hidden_size, hidden_size)
        self.h2o = nn.Linear(hidden_size, output_size)
        self.tanh = nn.Tanh()

    def forward(self, x: torch.Tensor, initial_hidden: torch.Tensor | None = None) -> torch.Tensor:
        hidden = self.hidden.to(x) if initial_hidden is None else initial_hidden
        self.hidden = self.tanh(self.i2h(torch.cat([x, hidden], dim=1)))
        return self.h2o(self.hidden)


batch_size = 256
input_size = 16384
hidden_size = 16384
output_size = 8192
sequence_length = 256


def get_inputs() -> list[torch.Tensor]:
    x = torch.rand(batch_size, input_size)
    initial_hidden = torch.rand(batch_size, hidden_size)
    return [x, initial_hidden]


def get_init_inputs() -> list[object]:
    return [input_size, hidden_size, output_size]
