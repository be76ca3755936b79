"""The convolution stays in PyTorch, and one kernel does the ReLU and the bias in place.

The layers are made in the reference's order, so that the same seed gives the same weights.
"""

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <ATen/cuda/CUDAContext.h>
#include <hip/hip_runtime.h>

// One workgroup per plane, which is one channel of one image.
__global__ void relu_add_bias_kernel(float* __restrict__ x, const float* __restrict__ bias,
                                     int channels, int64_t plane_size) {
  const float shift = bias[blockIdx.x % channels];
  x += blockIdx.x * plane_size;
  for (int64_t i = threadIdx.x; i < plane_size; i += blockDim.x) x[i] = fmaxf(x[i], 0.f) + shift;
}

torch::Tensor relu_add_bias(torch::Tensor x, torch::Tensor bias) {
  TORCH_CHECK(x.is_cuda() && x.is_contiguous(), "x must be a contiguous device tensor");
  TORCH_CHECK(bias.numel() == x.size(1), "bias must have one element per channel");
  // On PyTorch's stream, the kernel runs after the convolution that it reads.
  relu_add_bias_kernel<<<x.size(0) * x.size(1), 256, 0, at::cuda::getCurrentCUDAStream()>>>(
      x.data_ptr<float>(), bias.data_ptr<float>(), x.size(1), x.size(2) * x.size(3));
  return x;
}
"""

DECLARATION = """
torch::Tensor relu_add_bias(torch::Tensor x, torch::Tensor bias);
"""

extension = load_inline(
    name="relu_add_bias", cpp_sources=DECLARATION, cuda_sources=SOURCE, functions=["relu_add_bias"]
)


class ModelNew(nn.Module):
    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: int, bias_shape: tuple[int, ...]
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(in_channels, out_channels, kernel_size)
        self.bias = nn.Parameter(torch.randn(bias_shape))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return extension.relu_add_bias(self.conv(x).contiguous(), self.bias)
