"""2D max pooling from a patch in dynamic LDS.

Windows overlap, so a workgroup loads the input under its tile of outputs once. The patch's size
depends on the constructor's arguments, which is why the launch gives it.
"""

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <hip/hip_runtime.h>

constexpr int kTile = 16;

struct Geometry {
  int height, width, out_height, out_width;
  int window, stride, padding, dilation;
  int patch_side;
};

// blockIdx.x is the plane, as only that dimension of a grid can always exceed 65535.
__global__ void max_pool_kernel(const float* __restrict__ x, float* __restrict__ y, Geometry g) {
  extern __shared__ float patch[];
  x += int64_t(blockIdx.x) * g.height * g.width;
  y += int64_t(blockIdx.x) * g.out_height * g.out_width;
  const int tile_row = blockIdx.z * kTile, tile_col = blockIdx.y * kTile;

  for (int r = threadIdx.y; r < g.patch_side; r += kTile) {
    for (int c = threadIdx.x; c < g.patch_side; c += kTile) {
      const int row = tile_row * g.stride - g.padding + r;
      const int col = tile_col * g.stride - g.padding + c;
      const bool inside = row >= 0 && row < g.height && col >= 0 && col < g.width;
      // Padding with zeros would be wrong for negative inputs.
      patch[r * g.patch_side + c] = inside ? x[int64_t(row) * g.width + col] : -INFINITY;
    }
  }
  __syncthreads();

  const int row = tile_row + threadIdx.y, col = tile_col + threadIdx.x;
  if (row >= g.out_height || col >= g.out_width) return;
  const float* corner = patch + (threadIdx.y * g.patch_side + threadIdx.x) * g.stride;
  float peak = -INFINITY;
  for (int r = 0; r < g.window; ++r) {
    for (int c = 0; c < g.window; ++c) {
      peak = fmaxf(peak, corner[(r * g.patch_side + c) * g.dilation]);
    }
  }
  y[int64_t(row) * g.out_width + col] = peak;
}

torch::Tensor max_pool(torch::Tensor x, int window, int stride, int padding, int dilation) {
  TORCH_CHECK(x.is_cuda() && x.is_contiguous(), "x must be a contiguous device tensor");
  const int height = x.size(2), width = x.size(3), span = (window - 1) * dilation + 1;
  const int out_height = (height + 2 * padding - span) / stride + 1;
  const int out_width = (width + 2 * padding - span) / stride + 1;
  const int patch_side = (kTile - 1) * stride + span;
  const size_t lds_bytes = sizeof(float) * patch_side * patch_side;
  TORCH_CHECK(lds_bytes <= 48 * 1024, "the window or the stride is too large for LDS");
  const Geometry g = {height, width,   out_height, out_width, window,
                      stride, padding, dilation,   patch_side};
  auto y = torch::empty({x.size(0), x.size(1), out_height, out_width}, x.options());
  const dim3 blocks(x.size(0) * x.size(1), (out_width + kTile - 1) / kTile,
                    (out_height + kTile - 1) / kTile);
  max_pool_kernel<<<blocks, dim3(kTile, kTile), lds_bytes>>>(x.data_ptr<float>(),
                                                             y.data_ptr<float>(), g);
  return y;
}
"""

DECLARATION = """
torch::Tensor max_pool(torch::Tensor x, int window, int stride, int padding, int dilation);
"""

extension = load_inline(
    name="max_pool", cpp_sources=DECLARATION, cuda_sources=SOURCE, functions=["max_pool"]
)


class ModelNew(nn.Module):
    def __init__(self, kernel_size: int, stride: int, padding: int, dilation: int) -> None:
        super().__init__()
        self.geometry = (kernel_size, stride, padding, dilation)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return extension.max_pool(x, *self.geometry)
