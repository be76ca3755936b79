"""A tiled matrix product with register blocking.

A workgroup stages slices of A and B in LDS and computes a 64 x 64 tile of C. Each thread keeps
4 x 4 sums in registers, so that 8 reads of LDS feed 16 multiply-adds.
"""

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <ATen/cuda/CUDAContext.h>
#include <hip/hip_runtime.h>

constexpr int kSide = 16;  // A workgroup is kSide x kSide threads.
constexpr int kPerThread = 4;
constexpr int kTile = kSide * kPerThread;

__global__ void matmul_kernel(const float* __restrict__ a, const float* __restrict__ b,
                              float* __restrict__ c, int64_t m, int64_t n, int64_t k) {
  __shared__ float a_tile[kTile][kSide + 1];  // The padding spreads a column over the banks.
  __shared__ float b_tile[kSide][kTile];
  const int tx = threadIdx.x, ty = threadIdx.y;
  const int64_t first_row = int64_t(blockIdx.y) * kTile + ty;
  const int64_t first_col = int64_t(blockIdx.x) * kTile + tx;
  float sums[kPerThread][kPerThread] = {};

  for (int64_t start = 0; start < k; start += kSide) {
    // Zeros past the edges keep bounds checks out of the inner loop.
    for (int i = 0; i < kPerThread; ++i) {
      const int64_t row = first_row + i * kSide, col = first_col + i * kSide;
      a_tile[ty + i * kSide][tx] = row < m && start + tx < k ? a[row * k + start + tx] : 0.f;
      b_tile[ty][tx + i * kSide] = col < n && start + ty < k ? b[(start + ty) * n + col] : 0.f;
    }
    __syncthreads();
#pragma unroll
    for (int step = 0; step < kSide; ++step) {
      float a_values[kPerThread], b_values[kPerThread];
      for (int i = 0; i < kPerThread; ++i) {
        a_values[i] = a_tile[ty + i * kSide][step];
        b_values[i] = b_tile[step][tx + i * kSide];
      }
      for (int i = 0; i < kPerThread; ++i) {
        for (int j = 0; j < kPerThread; ++j) sums[i][j] += a_values[i] * b_values[j];
      }
    }
    __syncthreads();
  }

  for (int i = 0; i < kPerThread; ++i) {
    for (int j = 0; j < kPerThread; ++j) {
      const int64_t row = first_row + i * kSide, col = first_col + j * kSide;
      if (row < m && col < n) c[row * n + col] = sums[i][j];
    }
  }
}

torch::Tensor tiled_matmul(torch::Tensor a, torch::Tensor b) {
  TORCH_CHECK(a.is_cuda() && a.is_contiguous(), "a must be a contiguous device tensor");
  TORCH_CHECK(b.is_cuda() && b.is_contiguous(), "b must be a contiguous device tensor");
  TORCH_CHECK(a.size(1) == b.size(0), "the inner dimensions must match");
  const int64_t m = a.size(0), k = a.size(1), n = b.size(1);
  auto c = torch::empty({m, n}, a.options());
  const dim3 blocks((n + kTile - 1) / kTile, (m + kTile - 1) / kTile);
  matmul_kernel<<<blocks, dim3(kSide, kSide), 0, at::cuda::getCurrentCUDAStream()>>>(
      a.data_ptr<float>(), b.data_ptr<float>(), c.data_ptr<float>(), m, n, k);
  return c;
}
"""

DECLARATION = """
torch::Tensor tiled_matmul(torch::Tensor a, torch::Tensor b);
"""

extension = load_inline(
    name="tiled_matmul", cpp_sources=DECLARATION, cuda_sources=SOURCE, functions=["tiled_matmul"]
)


class ModelNew(nn.Module):
    def forward(self, A: torch.Tensor, B: torch.Tensor) -> torch.Tensor:
        return extension.tiled_matmul(A, B)
