"""A sum over one dimension, with a thread per output and Kahan's compensation.

The input is seen as (outer, length, inner). The kernel waits on memory, so the extra additions
that keep a long float32 sum accurate cost next to nothing.
"""

import os

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

os.environ["CXX"] = "hipcc"

SOURCE = r"""
#include <hip/hip_runtime.h>

__global__ void sum_kernel(const float* __restrict__ x, float* __restrict__ y, int64_t outputs,
                           int64_t length, int64_t inner) {
  const int64_t output = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (output >= outputs) return;
  x += output / inner * length * inner + output % inner;
  float sum = 0.f, excess = 0.f;
#pragma unroll 4
  for (int64_t i = 0; i < length; ++i) {
    const float term = x[i * inner] - excess;
    const float next = sum + term;
    excess = (next - sum) - term;
    sum = next;
  }
  y[output] = sum;
}

torch::Tensor sum_over(torch::Tensor x, int64_t dim) {
  TORCH_CHECK(x.is_cuda() && x.is_contiguous(), "x must be a contiguous device tensor");
  if (dim < 0) dim += x.dim();
  const int64_t length = x.size(dim), outputs = x.numel() / length;
  int64_t inner = 1;
  for (int64_t d = dim + 1; d < x.dim(); ++d) inner *= x.size(d);
  auto shape = x.sizes().vec();
  shape[dim] = 1;
  auto y = torch::empty(shape, x.options());
  const int threads = 256;
  sum_kernel<<<(outputs + threads - 1) / threads, threads>>>(
      x.data_ptr<float>(), y.data_ptr<float>(), outputs, length, inner);
  return y;
}
"""

extension = load_inline(name="sum_over", cpp_sources=SOURCE, functions=["sum_over"])


class ModelNew(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return extension.sum_over(x, self.dim)
