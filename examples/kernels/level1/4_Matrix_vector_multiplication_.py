"""A matrix-vector product with one workgroup per row.

The sum goes through shuffles within each wave and then through dynamic LDS, one slot per wave.
The kernel reads `warpSize`, so it is right at any wave width.
"""

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <hip/hip_runtime.h>

__global__ void matvec_kernel(const float* __restrict__ a, const float* __restrict__ x,
                              float* __restrict__ y, int64_t k) {
  extern __shared__ float wave_sums[];
  const float* row = a + blockIdx.x * k;
  float sum = 0.f;
#pragma unroll 4
  for (int64_t i = threadIdx.x; i < k; i += blockDim.x) sum += row[i] * x[i];

  for (int offset = warpSize / 2; offset > 0; offset /= 2) sum += __shfl_down(sum, offset);
  if (threadIdx.x % warpSize == 0) wave_sums[threadIdx.x / warpSize] = sum;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int wave = 1; wave < blockDim.x / warpSize; ++wave) sum += wave_sums[wave];
    y[blockIdx.x] = sum;
  }
}

torch::Tensor matvec(torch::Tensor a, torch::Tensor x) {
  TORCH_CHECK(a.is_cuda() && a.is_contiguous(), "a must be a contiguous device tensor");
  TORCH_CHECK(x.is_cuda() && x.is_contiguous(), "x must be a contiguous device tensor");
  TORCH_CHECK(x.numel() == a.size(1), "x must have one element per column of a");
  auto y = torch::empty({a.size(0), 1}, a.options());
  const int threads = 256;
  // warpSize exists only in device code, so the host asks the device.
  int wave_size = 0;
  const hipError_t status = hipDeviceGetAttribute(&wave_size, hipDeviceAttributeWarpSize, 0);
  TORCH_CHECK(status == hipSuccess, hipGetErrorString(status));
  const size_t lds_bytes = threads / wave_size * sizeof(float);
  matvec_kernel<<<a.size(0), threads, lds_bytes>>>(a.data_ptr<float>(), x.data_ptr<float>(),
                                                   y.data_ptr<float>(), a.size(1));
  return y;
}
"""

DECLARATION = """
torch::Tensor matvec(torch::Tensor a, torch::Tensor x);
"""

extension = load_inline(
    name="matvec", cpp_sources=DECLARATION, cuda_sources=SOURCE, functions=["matvec"]
)


class ModelNew(nn.Module):
    def forward(self, A: torch.Tensor, B: torch.Tensor) -> torch.Tensor:
        return extension.matvec(A, B)
