"""A fixed number of steps of conjugate gradients on A x = b, with no preconditioner, in float64.

    values   float64 [27, rows]
    columns  int32 [27, rows], each a row's number
    b        float64 [rows]
    steps    a Python int
    returns  x after that many steps: float64 [rows]

A is symmetric and positive definite, and is in the ELL format:

    (A p)[row] = sum_slot values[slot, row] * p[columns[slot, row]]

The iteration starts with x = 0 and r = p = b. One step is:

    alpha  = (r . r) / (p . A p)
    x      = x + alpha * p
    next_r = r - alpha * A p
    p      = next_r + (next_r . next_r) / (r . r) * p
    r      = next_r

A quotient whose divisor is 0 counts as 0, so a system that is solved early stays solved.

The rows are the points of an nx by ny by nz grid, with x running fastest. A is HPCG's matrix, with
26 for a point itself and -1 for each of its up to 26 neighbours, scaled on both sides by a random
diagonal. A slot with no neighbour has the value 0. The order of the slots varies.

Size and steps: ROCm/rocHPCG 01efdb4, README.md.
"""

import torch
from torch import nn


def quotient(dividend: torch.Tensor, divisor: torch.Tensor) -> torch.Tensor:
    return torch.where(divisor == 0, 0, dividend / divisor)


class Model(nn.Module):
    def forward(
        self, values: torch.Tensor, columns: torch.Tensor, b: torch.Tensor, steps: int
    ) -> torch.Tensor:
        x, r, p = torch.zeros_like(b), b, b
        squares = r.dot(r)
        for _ in range(steps):
            product = (values * p.index_select(0, columns.flatten()).view_as(values)).sum(0)
            alpha = quotient(squares, p.dot(product))
            x = x + alpha * p
            r = r - alpha * product
            earlier, squares = squares, r.dot(r)
            p = r + quotient(squares, earlier) * p
        return x


nx = 280
ny = 280
nz = 280
steps = 50

WORKLOAD_AXES = {
    "nx": {"min": 1, "max": 280},
    "ny": {"min": 1, "max": 280},
    "nz": {"min": 1, "max": 280},
    "steps": {"min": 1, "max": 50},
}
WORKLOAD_SHAPES = [{"nx": 64, "ny": 64, "nz": 64}, {"nx": 280, "ny": 280, "nz": 280}]


def get_inputs() -> list[object]:
    rows = nx * ny * nz
    points = torch.arange(rows, dtype=torch.int32)
    bordered = nn.functional.pad(points.view(nz, ny, nx), (1, 1, 1, 1, 1, 1), value=-1)
    neighbours = bordered.unfold(0, nz, 1).unfold(1, ny, 1).unfold(2, nx, 1).reshape(27, rows)
    neighbours = neighbours[torch.randperm(27)]
    stencil = torch.where(neighbours == points, 26.0, -1.0) * (neighbours >= 0)
    columns = torch.where(neighbours >= 0, neighbours, points)
    scales = 1 + torch.randn(rows, dtype=torch.float64).tanh() / 10
    values = scales * scales[columns] * stencil
    return [values, columns, torch.randn(rows, dtype=torch.float64), steps]


def get_init_inputs() -> list[object]:
    return []
