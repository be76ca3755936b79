"""Layer normalization built by `load`, from a source file and a header beside this one."""

from pathlib import Path

import torch
from torch import nn
from torch.utils.cpp_extension import load

extension = load(name="layer_norm", sources=[str(Path(__file__).parent / "layer_norm.hip")])


class ModelNew(nn.Module):
    def __init__(self, normalized_shape: tuple[int, ...]) -> None:
        super().__init__()
        self.ln = nn.LayerNorm(normalized_shape)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return extension.normalize(x, self.ln.weight, self.ln.bias, self.ln.eps)
