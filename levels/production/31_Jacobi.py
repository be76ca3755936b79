"""Jacobi's iteration for Poisson's equation on a rectangle, with five points, in float64.

    u        float64 [rows, columns], the first guess
    source   float64 [rows, columns], the right-hand side times the square of the grid's spacing
    steps    a Python int
    returns  u after that many steps: float64 [rows, columns]

u is 0 outside the grid. Each step computes every point from the values of the step before:

    next[i, j] = (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] + source[i, j]) / 4

There is no test for convergence, and the input u is not changed.

Size: amd/HPCTrainingExamples 59f88c3, HIP/jacobi/defines.hpp, which allows up to 1000 steps. Fewer
are listed here, which keeps a call short.
"""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, u: torch.Tensor, source: torch.Tensor, steps: int) -> torch.Tensor:
        for _ in range(steps):
            wide = nn.functional.pad(u, (1, 1, 1, 1))
            u = (wide[:-2, 1:-1] + wide[2:, 1:-1] + wide[1:-1, :-2] + wide[1:-1, 2:] + source) / 4
        return u


rows = 4096
columns = 4096
steps = 4

WORKLOAD_AXES = {
    "rows": {"min": 1, "max": 4096},
    "columns": {"min": 1, "max": 4096},
    "steps": {"min": 1, "max": 1000},
}
WORKLOAD_SHAPES = [{"steps": 4}, {"steps": 100}]


def get_inputs() -> list[object]:
    u = torch.randn(rows, columns, dtype=torch.float64)
    source = torch.randn(rows, columns, dtype=torch.float64)
    return [u, source, steps]


def get_init_inputs() -> list[object]:
    return []
