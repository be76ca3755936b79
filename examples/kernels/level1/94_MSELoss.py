"""Mean squared error: a grid-stride sum, shuffles, and one atomic addition per wave.

The total is a double, because a float32 one would round away part of each small addend, by an
amount that depends on the order in which the waves arrive.
"""

import os

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

os.environ["CXX"] = "hipcc"

SOURCE = r"""
#include <hip/hip_runtime.h>

#include <algorithm>

constexpr int kThreads = 256;
constexpr int64_t kMaxBlocks = 2048;

__global__ void squared_error_kernel(const float* __restrict__ a, const float* __restrict__ b,
                                     double* total, int64_t n) {
  const int64_t stride = int64_t(gridDim.x) * blockDim.x;
  float sum = 0.f;
  for (int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += stride) {
    const float error = a[i] - b[i];
    sum += error * error;
  }
  for (int offset = warpSize / 2; offset > 0; offset /= 2) sum += __shfl_down(sum, offset);
  if (threadIdx.x % warpSize == 0) atomicAdd(total, double(sum));
}

__global__ void mean_kernel(const double* total, float* mean, int64_t n) { *mean = *total / n; }

torch::Tensor mean_squared_error(torch::Tensor a, torch::Tensor b) {
  TORCH_CHECK(a.is_cuda() && a.is_contiguous(), "a must be a contiguous device tensor");
  TORCH_CHECK(b.is_cuda() && b.is_contiguous(), "b must be a contiguous device tensor");
  TORCH_CHECK(a.sizes() == b.sizes(), "a and b must have the same shape");
  const int64_t n = a.numel(), blocks = std::min((n + kThreads - 1) / kThreads, kMaxBlocks);
  auto total = torch::zeros({}, a.options().dtype(torch::kFloat64));
  auto mean = torch::empty({}, a.options());
  squared_error_kernel<<<blocks, kThreads>>>(a.data_ptr<float>(), b.data_ptr<float>(),
                                             total.data_ptr<double>(), n);
  mean_kernel<<<1, 1>>>(total.data_ptr<double>(), mean.data_ptr<float>(), n);
  return mean;
}
"""

extension = load_inline(
    name="mean_squared_error", cpp_sources=SOURCE, functions=["mean_squared_error"]
)


class ModelNew(nn.Module):
    def forward(self, predictions: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        return extension.mean_squared_error(predictions, targets)
