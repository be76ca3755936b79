"""An MLP whose products stay in `torch.mm`, each followed by a fused bias and ReLU.

One kernel template serves the hidden layers and the last one, which has no ReLU.
"""

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <ATen/cuda/CUDAContext.h>
#include <hip/hip_runtime.h>
#include <torch/extension.h>

template <bool kRelu>
__global__ void bias_kernel(float* __restrict__ x, const float* __restrict__ bias, int64_t cols) {
  const int64_t col = int64_t(blockIdx.y) * blockDim.x + threadIdx.x;
  if (col >= cols) return;
  const int64_t i = blockIdx.x * cols + col;
  const float value = x[i] + bias[col];
  x[i] = kRelu ? fmaxf(value, 0.f) : value;
}

// Works in place, and returns x.
template <bool kRelu>
torch::Tensor add_bias(torch::Tensor x, torch::Tensor bias) {
  TORCH_CHECK(x.is_cuda() && x.is_contiguous(), "x must be a contiguous device tensor");
  TORCH_CHECK(bias.numel() == x.size(1), "bias must have one element per column");
  const int threads = 256;
  const dim3 blocks(x.size(0), (x.size(1) + threads - 1) / threads);
  bias_kernel<kRelu><<<blocks, threads, 0, at::cuda::getCurrentCUDAStream()>>>(
      x.data_ptr<float>(), bias.data_ptr<float>(), x.size(1));
  return x;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("add_bias", &add_bias<false>);
  m.def("add_bias_relu", &add_bias<true>);
}
"""

extension = load_inline(name="mlp_epilogue", cpp_sources="", cuda_sources=SOURCE)


class ModelNew(nn.Module):
    def __init__(self, input_size: int, layer_sizes: list[int], output_size: int) -> None:
        super().__init__()
        layers = []
        width = input_size
        for size in layer_sizes:
            layers.append(nn.Linear(width, size))
            width = size
        self.hidden = nn.ModuleList(layers)
        self.last = nn.Linear(width, output_size)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for layer in self.hidden:
            x = extension.add_bias_relu(torch.mm(x, layer.weight.t()), layer.bias)
        return extension.add_bias(torch.mm(x, self.last.weight.t()), self.last.bias)
