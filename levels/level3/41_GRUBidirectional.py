"""A stacked bidirectional GRU that returns the output of its top layer at every step."""

import torch
from torch import nn


class Model(nn.Module):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 3,
        bias: bool = True,
        batch_first: bool = False,
    ) -> None:
        super().__init__()
        self.gru = nn.GRU(
            input_size,
            hidden_size,
            num_layers,
            bias=bias,
            batch_first=batch_first,
            bidirectional=True,
        )
        # Not in the state dict, and not read by forward.
        self.h0 = torch.randn(2 * num_layers, batch_size, hidden_size)

    def forward(self, x: torch.Tensor, h0: torch.Tensor) -> torch.Tensor:
        steps, _ = self.gru(x, h0)
        return steps


batch_size = 10
seq_len = 512
input_size = 128
hidden_size = 256
num_layers = 6


def get_inputs() -> list[torch.Tensor]:
    x = torch.rand(seq_len, batch_size, input_size)
    h0 = torch.rand(2 * num_layers, batch_size, hidden_size)
    return [x, h0]


def get_init_inputs() -> list[object]:
    return [input_size, hidden_size, num_layers]
