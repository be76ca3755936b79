"""diag(A) @ B only scales the rows of B. The launch is spelled `hipLaunchKernelGGL`."""

import os

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

os.environ["CXX"] = "hipcc"

SOURCE = r"""
#include <hip/hip_runtime.h>

__global__ void scale_rows_kernel(const float* __restrict__ diagonal, const float* __restrict__ b,
                                  float* __restrict__ c, int64_t cols) {
  const float scale = diagonal[blockIdx.x];
  const int64_t start = blockIdx.x * cols;
  for (int64_t i = threadIdx.x; i < cols; i += blockDim.x) c[start + i] = scale * b[start + i];
}

torch::Tensor scale_rows(torch::Tensor diagonal, torch::Tensor b) {
  TORCH_CHECK(diagonal.is_cuda() && diagonal.is_contiguous(),
              "diagonal must be a contiguous device tensor");
  TORCH_CHECK(b.is_cuda() && b.is_contiguous(), "b must be a contiguous device tensor");
  TORCH_CHECK(diagonal.numel() == b.size(0), "diagonal must have one element per row of b");
  auto c = torch::empty_like(b);
  hipLaunchKernelGGL(scale_rows_kernel, dim3(b.size(0)), dim3(256), 0, 0,
                     diagonal.data_ptr<float>(), b.data_ptr<float>(), c.data_ptr<float>(),
                     b.size(1));
  return c;
}
"""

extension = load_inline(name="scale_rows", cpp_sources=SOURCE, functions=["scale_rows"])


class ModelNew(nn.Module):
    def forward(self, A: torch.Tensor, B: torch.Tensor) -> torch.Tensor:
        return extension.scale_rows(A, B)
