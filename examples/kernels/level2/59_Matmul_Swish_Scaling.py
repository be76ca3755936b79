"""The linear layer stays in PyTorch, and one in-place kernel replaces three operators."""

import os

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

os.environ["CXX"] = "hipcc"

SOURCE = r"""
#include <hip/hip_runtime.h>

__global__ void scaled_swish_kernel(float* x, int64_t n, float scale) {
  const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const float value = x[i];
  x[i] = value / (1.f + expf(-value)) * scale;
}

torch::Tensor scaled_swish(torch::Tensor x, double scale) {
  TORCH_CHECK(x.is_cuda() && x.is_contiguous(), "x must be a contiguous device tensor");
  const int threads = 256;
  const int64_t blocks = (x.numel() + threads - 1) / threads;
  scaled_swish_kernel<<<blocks, threads>>>(x.data_ptr<float>(), x.numel(), scale);
  return x;
}
"""

extension = load_inline(name="scaled_swish", cpp_sources=SOURCE, functions=["scaled_swish"])


class ModelNew(nn.Module):
    def __init__(self, in_features: int, out_features: int, scaling_factor: float) -> None:
        super().__init__()
        self.matmul = nn.Linear(in_features, out_features)
        self.scaling_factor = scaling_factor

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return extension.scaled_swish(self.matmul(x), self.scaling_factor)
