"""The whole task in one kernel: a tiled x @ weight.T whose epilogue works on registers.

The bias, the multiplier and the leaky ReLU are applied before the only write of each output.
`nn.Linear` is there to make and hold the weights, and is never called.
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

// The padding spreads a column over the banks of LDS.
using Tile = float[kTile][kSide + 1];

// Both operands are contiguous along k, so they load alike. Past the edges are zeros.
__device__ void load_tile(Tile& tile, const float* matrix, int64_t rows, int64_t k,
                          int64_t first_row, int64_t start) {
  const int64_t col = start + threadIdx.x;
  for (int i = 0; i < kPerThread; ++i) {
    const int r = threadIdx.y + i * kSide;
    tile[r][threadIdx.x] =
        first_row + r < rows && col < k ? matrix[(first_row + r) * k + col] : 0.f;
  }
}

__global__ void fused_linear_kernel(const float* __restrict__ x, const float* __restrict__ weight,
                                    const float* __restrict__ bias, float* __restrict__ y,
                                    int64_t m, int64_t n, int64_t k, float multiplier,
                                    float slope) {
  __shared__ Tile x_tile;
  __shared__ Tile weight_tile;
  const int tx = threadIdx.x, ty = threadIdx.y;
  const int64_t first_row = int64_t(blockIdx.y) * kTile, first_col = int64_t(blockIdx.x) * kTile;
  float sums[kPerThread][kPerThread] = {};

  for (int64_t start = 0; start < k; start += kSide) {
    load_tile(x_tile, x, m, k, first_row, start);
    load_tile(weight_tile, weight, n, k, first_col, start);
    __syncthreads();
#pragma unroll
    for (int step = 0; step < kSide; ++step) {
      for (int i = 0; i < kPerThread; ++i) {
        for (int j = 0; j < kPerThread; ++j) {
          sums[i][j] += x_tile[ty + i * kSide][step] * weight_tile[tx + j * kSide][step];
        }
      }
    }
    __syncthreads();
  }

  for (int i = 0; i < kPerThread; ++i) {
    for (int j = 0; j < kPerThread; ++j) {
      const int64_t row = first_row + ty + i * kSide, col = first_col + tx + j * kSide;
      if (row < m && col < n) {
        const float value = (sums[i][j] + bias[col]) * multiplier;
        y[row * n + col] = value > 0.f ? value : value * slope;
      }
    }
  }
}

torch::Tensor fused_linear(torch::Tensor x, torch::Tensor weight, torch::Tensor bias,
                           double multiplier, double slope) {
  TORCH_CHECK(x.is_cuda() && x.is_contiguous(), "x must be a contiguous device tensor");
  TORCH_CHECK(weight.is_contiguous() && weight.size(1) == x.size(1),
              "weight must be contiguous, with as many columns as x");
  const int64_t m = x.size(0), k = x.size(1), n = weight.size(0);
  auto y = torch::empty({m, n}, x.options());
  const dim3 blocks((n + kTile - 1) / kTile, (m + kTile - 1) / kTile);
  fused_linear_kernel<<<blocks, dim3(kSide, kSide), 0, at::cuda::getCurrentCUDAStream()>>>(
      x.data_ptr<float>(), weight.data_ptr<float>(), bias.data_ptr<float>(), y.data_ptr<float>(), m,
      n, k, multiplier, slope);
  return y;
}
"""

DECLARATION = """
torch::Tensor fused_linear(torch::Tensor x, torch::Tensor weight, torch::Tensor bias,
                           double multiplier, double slope);
"""

extension = load_inline(
    name="fused_linear", cpp_sources=DECLARATION, cuda_sources=SOURCE, functions=["fused_linear"]
)


class ModelNew(nn.Module):
    def __init__(
        self, in_features: int, out_features: int, multiplier: float, negative_slope: float
    ) -> None:
        super().__init__()
        self.gemm = nn.Linear(in_features, out_features)
        self.multiplier = multiplier
        self.negative_slope = negative_slope

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return extension.fused_linear(
            x, self.gemm.weight, self.gemm.bias, self.multiplier, self.negative_slope
        )
