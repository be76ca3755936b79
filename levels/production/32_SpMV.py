"""A sparse matrix times a vector (SpMV) in float64, with the matrix in the ELL format.

    values   float64 [27, rows]
    columns  int32 [27, rows]
    x        float64 [rows]
    returns  float64 [rows]

Each row of the matrix has 27 slots. A slot whose column is -1 is empty, whatever its value:

    y[row] = the sum of values[slot, row] * x[columns[slot, row]] over the slots that are not empty

The rows are the points of an nx by ny by nz grid, with x running fastest. A row's columns are the
point itself and those of its 26 neighbours that lie in the grid. The order of the slots varies.

Size: ROCm/rocHPCG 01efdb4, README.md.
"""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, values: torch.Tensor, columns: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        return torch.where(columns >= 0, values * x[columns.clamp(min=0)], 0).sum(0)


nx = 280
ny = 280
nz = 280

WORKLOAD_AXES = {
    "nx": {"min": 1, "max": 280},
    "ny": {"min": 1, "max": 280},
    "nz": {"min": 1, "max": 280},
}
WORKLOAD_SHAPES = [{"nx": 64, "ny": 64, "nz": 64}, {"nx": 280, "ny": 280, "nz": 280}]


def get_inputs() -> list[torch.Tensor]:
    rows = nx * ny * nz
    points = torch.arange(rows, dtype=torch.int32).view(nz, ny, nx)
    bordered = nn.functional.pad(points, (1, 1, 1, 1, 1, 1), value=-1)
    neighbours = bordered.unfold(0, nz, 1).unfold(1, ny, 1).unfold(2, nx, 1).reshape(27, rows)
    values = torch.randn(27, rows, dtype=torch.float64)
    return [values, neighbours[torch.randperm(27)], torch.randn(rows, dtype=torch.float64)]


def get_init_inputs() -> list[object]:
    return []
