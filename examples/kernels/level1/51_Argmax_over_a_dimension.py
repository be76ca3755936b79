"""Argmax over one dimension, with a thread per output.

The output is of integers, so it must match exactly. Ties do occur among thousands of random
float32 values, and as in PyTorch the first index wins.
"""

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <hip/hip_runtime.h>
#include <torch/extension.h>

__global__ void argmax_kernel(const float* __restrict__ x, int64_t* __restrict__ y, int64_t outputs,
                              int64_t length, int64_t inner) {
  const int64_t output = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (output >= outputs) return;
  x += output / inner * length * inner + output % inner;
  float best = x[0];
  int64_t best_index = 0;
#pragma unroll 4
  for (int64_t i = 1; i < length; ++i) {
    const float value = x[i * inner];
    if (value > best) {  // Strictly, so that a later equal value loses.
      best = value;
      best_index = i;
    }
  }
  y[output] = best_index;
}

torch::Tensor argmax_over(torch::Tensor x, int64_t dim) {
  TORCH_CHECK(x.is_cuda() && x.is_contiguous(), "x must be a contiguous device tensor");
  if (dim < 0) dim += x.dim();
  const int64_t length = x.size(dim), outputs = x.numel() / length;
  int64_t inner = 1;
  for (int64_t d = dim + 1; d < x.dim(); ++d) inner *= x.size(d);
  auto shape = x.sizes().vec();
  shape.erase(shape.begin() + dim);
  auto y = torch::empty(shape, x.options().dtype(torch::kInt64));
  const int threads = 256;
  hipLaunchKernelGGL(argmax_kernel, dim3((outputs + threads - 1) / threads), dim3(threads), 0, 0,
                     x.data_ptr<float>(), y.data_ptr<int64_t>(), outputs, length, inner);
  return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("argmax_over", &argmax_over); }
"""

extension = load_inline(name="argmax_over", cpp_sources="", cuda_sources=SOURCE)


class ModelNew(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return extension.argmax_over(x, self.dim)
