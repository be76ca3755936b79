"""One kernel does the ReLU and the bias, and another does their backward pass.

The convolution stays in PyTorch, which also keeps its backward. Judge this with --kb-backward.
"""

from typing import Any

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <ATen/cuda/CUDAContext.h>
#include <hip/hip_runtime.h>

constexpr int kThreads = 256;

// In both kernels a workgroup has one plane, which is one channel of one image.
__global__ void forward_kernel(const float* __restrict__ x, const float* __restrict__ bias,
                               float* __restrict__ y, int channels, int64_t plane_size) {
  const float shift = bias[blockIdx.x % channels];
  const int64_t end = (blockIdx.x + 1) * plane_size;
  for (int64_t i = end - plane_size + threadIdx.x; i < end; i += kThreads) {
    y[i] = fmaxf(x[i], 0.f) + shift;
  }
}

__global__ void backward_kernel(const float* __restrict__ upstream, const float* __restrict__ x,
                                float* __restrict__ dx, float* __restrict__ dbias, int channels,
                                int64_t plane_size) {
  __shared__ float sums[kThreads];
  const int64_t end = (blockIdx.x + 1) * plane_size;
  float sum = 0.f;
  for (int64_t i = end - plane_size + threadIdx.x; i < end; i += kThreads) {
    sum += upstream[i];
    dx[i] = x[i] > 0.f ? upstream[i] : 0.f;
  }
  sums[threadIdx.x] = sum;
  for (int half = kThreads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(&dbias[blockIdx.x % channels], sums[0]);
}

torch::Tensor forward(torch::Tensor x, torch::Tensor bias) {
  auto y = torch::empty_like(x);
  forward_kernel<<<x.size(0) * x.size(1), kThreads, 0, at::cuda::getCurrentCUDAStream()>>>(
      x.data_ptr<float>(), bias.data_ptr<float>(), y.data_ptr<float>(), x.size(1),
      x.size(2) * x.size(3));
  return y;
}

std::vector<torch::Tensor> backward(torch::Tensor upstream, torch::Tensor x) {
  auto dx = torch::empty_like(x), dbias = torch::zeros({x.size(1), 1, 1}, x.options());
  backward_kernel<<<x.size(0) * x.size(1), kThreads, 0, at::cuda::getCurrentCUDAStream()>>>(
      upstream.data_ptr<float>(), x.data_ptr<float>(), dx.data_ptr<float>(),
      dbias.data_ptr<float>(), x.size(1), x.size(2) * x.size(3));
  return {dx, dbias};
}
"""

DECLARATIONS = """
torch::Tensor forward(torch::Tensor x, torch::Tensor bias);
std::vector<torch::Tensor> backward(torch::Tensor upstream, torch::Tensor x);
"""

extension = load_inline(
    name="relu_add_bias",
    cpp_sources=DECLARATIONS,
    cuda_sources=SOURCE,
    functions=["forward", "backward"],
)


class ReluAddBias(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(x)
        return extension.forward(x, bias)

    @staticmethod
    def backward(ctx: Any, upstream: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tuple(extension.backward(upstream.contiguous(), *ctx.saved_tensors))


class ModelNew(nn.Module):
    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: int, bias_shape: tuple[int, ...]
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(in_channels, out_channels, kernel_size)
        self.bias = nn.Parameter(torch.randn(bias_shape))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return ReluAddBias.apply(self.conv(x).contiguous(), self.bias)
