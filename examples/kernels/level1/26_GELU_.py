"""GELU through erf, as the reference has it. The tanh form is up to 5e-4 away from it."""

import os

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

os.environ["CXX"] = "hipcc"

SOURCE = r"""
#include <hip/hip_runtime.h>

constexpr int kThreads = 256;
constexpr int kPerThread = 4;

__device__ float gelu_of(float x) {
  constexpr float kRootHalf = 0.70710678f;
  return 0.5f * x * (1.f + erff(x * kRootHalf));
}

__global__ void gelu_kernel(const float* __restrict__ x, float* __restrict__ y, int64_t n) {
  // A thread's elements are a workgroup apart, so that each load of a wave is contiguous.
  const int64_t first = int64_t(blockIdx.x) * kThreads * kPerThread + threadIdx.x;
#pragma unroll
  for (int step = 0; step < kPerThread; ++step) {
    const int64_t i = first + step * kThreads;
    if (i < n) y[i] = gelu_of(x[i]);
  }
}

torch::Tensor exact_gelu(torch::Tensor x) {
  TORCH_CHECK(x.is_cuda() && x.is_contiguous(), "x must be a contiguous device tensor");
  auto y = torch::empty_like(x);
  const int64_t blocks = (x.numel() + kThreads * kPerThread - 1) / (kThreads * kPerThread);
  gelu_kernel<<<blocks, kThreads>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.numel());
  return y;
}
"""

extension = load_inline(name="exact_gelu", cpp_sources=SOURCE, functions=["exact_gelu"])


class ModelNew(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return extension.exact_gelu(x)
