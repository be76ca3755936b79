"""Online softmax, which reads each row twice instead of three times.

One pass finds both the maximum and the sum of exponentials, by rescaling the sum whenever the
maximum grows. The workgroup merges its threads' results in LDS, at any wave width.
"""

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <ATen/cuda/CUDAContext.h>
#include <hip/hip_runtime.h>

#include <cfloat>

constexpr int kThreads = 256;

// Of some elements: their maximum, and the sum of exp(element - maximum).
struct Partial {
  float peak, sum;
};

__device__ Partial merge(Partial a, Partial b) {
  const float shrink = expf(-fabsf(a.peak - b.peak));
  if (a.peak >= b.peak) return {a.peak, a.sum + b.sum * shrink};
  return {b.peak, b.sum + a.sum * shrink};
}

__global__ void softmax_kernel(const float* __restrict__ x, float* __restrict__ y, int64_t cols) {
  __shared__ Partial partials[kThreads];
  x += blockIdx.x * cols;
  y += blockIdx.x * cols;

  // Not -infinity: merging two threads that have no elements would then give NaN.
  Partial own = {-FLT_MAX, 0.f};
  for (int64_t i = threadIdx.x; i < cols; i += kThreads) own = merge(own, {x[i], 1.f});
  partials[threadIdx.x] = own;
  __syncthreads();
  for (int active = kThreads / 2; active > 0; active /= 2) {
    if (threadIdx.x < active) {
      partials[threadIdx.x] = merge(partials[threadIdx.x], partials[threadIdx.x + active]);
    }
    __syncthreads();
  }

  const float peak = partials[0].peak, scale = 1.f / partials[0].sum;
  for (int64_t i = threadIdx.x; i < cols; i += kThreads) y[i] = expf(x[i] - peak) * scale;
}

torch::Tensor row_softmax(torch::Tensor x) {
  TORCH_CHECK(x.is_cuda() && x.is_contiguous(), "x must be a contiguous device tensor");
  TORCH_CHECK(x.dim() == 2, "x must be a matrix");
  auto y = torch::empty_like(x);
  softmax_kernel<<<x.size(0), kThreads, 0, at::cuda::getCurrentCUDAStream()>>>(
      x.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
  return y;
}
"""

DECLARATION = """
torch::Tensor row_softmax(torch::Tensor x);
"""

extension = load_inline(
    name="row_softmax", cpp_sources=DECLARATION, cuda_sources=SOURCE, functions=["row_softmax"]
)


class ModelNew(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return extension.row_softmax(x)
