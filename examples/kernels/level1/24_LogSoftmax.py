"""Log-softmax written for 64-lane wavefronts, on purpose.

The wave size is a constant and the shuffles start 32 lanes apart. That is right on an MI350X and
in the emulator, and wrong on a card whose waves have 32 lanes.
"""

import os

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

os.environ["CXX"] = "hipcc"

SOURCE = r"""
#include <hip/hip_runtime.h>

constexpr int kWaveSize = 64;
constexpr int kWaves = 4;
constexpr int kThreads = kWaves * kWaveSize;

struct Max {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

struct Add {
  __device__ float operator()(float a, float b) const { return a + b; }
};

// Every thread gets the result.
template <class Op>
__device__ float block_reduce(float value, Op op) {
  __shared__ float per_wave[kWaves];
  for (int offset = 32; offset > 0; offset /= 2) value = op(value, __shfl_down(value, offset));
  if (threadIdx.x % kWaveSize == 0) per_wave[threadIdx.x / kWaveSize] = value;
  __syncthreads();
  value = per_wave[0];
  for (int wave = 1; wave < kWaves; ++wave) value = op(value, per_wave[wave]);
  __syncthreads();  // A later call may write per_wave again.
  return value;
}

__global__ void log_softmax_kernel(const float* __restrict__ x, float* __restrict__ y,
                                   int64_t cols) {
  x += blockIdx.x * cols;
  y += blockIdx.x * cols;

  float peak = -INFINITY;
  for (int64_t i = threadIdx.x; i < cols; i += kThreads) peak = fmaxf(peak, x[i]);
  peak = block_reduce(peak, Max());

  float sum = 0.f;
  for (int64_t i = threadIdx.x; i < cols; i += kThreads) sum += expf(x[i] - peak);
  const float log_sum = logf(block_reduce(sum, Add()));

  for (int64_t i = threadIdx.x; i < cols; i += kThreads) y[i] = x[i] - peak - log_sum;
}

torch::Tensor row_log_softmax(torch::Tensor x, int64_t dim) {
  TORCH_CHECK(x.is_cuda() && x.is_contiguous(), "x must be a contiguous device tensor");
  TORCH_CHECK(dim == -1 || dim == x.dim() - 1, "dim must be the last dimension");
  auto y = torch::empty_like(x);
  const int64_t cols = x.size(-1);
  hipLaunchKernelGGL(log_softmax_kernel, dim3(x.numel() / cols), dim3(kThreads), 0, 0,
                     x.data_ptr<float>(), y.data_ptr<float>(), cols);
  return y;
}
"""

extension = load_inline(name="row_log_softmax", cpp_sources=SOURCE, functions=["row_log_softmax"])


class ModelNew(nn.Module):
    def __init__(self, dim: int = 1) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return extension.row_log_softmax(x, self.dim)
