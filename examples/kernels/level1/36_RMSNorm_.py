"""RMS normalization over the channels, bound by the source's own PYBIND11_MODULE.

Each thread walks the channels of one position. Its neighbors read the addresses next to its own,
so the loads coalesce and no thread needs another's result.
"""

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <hip/hip_runtime.h>
#include <torch/extension.h>

__global__ void rms_norm_kernel(const float* __restrict__ x, float* __restrict__ y,
                                int64_t positions, int64_t channels, int64_t inner, float eps) {
  const int64_t position = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (position >= positions) return;
  const int64_t first = position / inner * channels * inner + position % inner;

  float squares = 0.f;
  for (int64_t c = 0; c < channels; ++c) {
    const float value = x[first + c * inner];
    squares += value * value;
  }
  const float scale = rsqrtf(squares / channels + eps);
  for (int64_t c = 0; c < channels; ++c) y[first + c * inner] = x[first + c * inner] * scale;
}

torch::Tensor rms_normalize(torch::Tensor x, double eps) {
  TORCH_CHECK(x.is_cuda() && x.is_contiguous(), "x must be a contiguous device tensor");
  auto y = torch::empty_like(x);
  const int64_t channels = x.size(1), positions = x.numel() / channels;
  const int threads = 256;
  rms_norm_kernel<<<(positions + threads - 1) / threads, threads>>>(
      x.data_ptr<float>(), y.data_ptr<float>(), positions, channels, positions / x.size(0), eps);
  return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("rms_normalize", &rms_normalize); }
"""

extension = load_inline(name="rms_normalize", cpp_sources="", cuda_sources=SOURCE)


class ModelNew(nn.Module):
    def __init__(self, num_features: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return extension.rms_normalize(x, self.eps)
