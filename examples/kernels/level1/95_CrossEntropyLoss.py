"""Cross entropy with one wave per row, which needs neither LDS nor a barrier.

Butterfly shuffles leave each reduction's result in every lane. The waves stride over the rows,
so the host need not know how wide they are, and add their losses to one total atomically.
"""

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <ATen/cuda/CUDAContext.h>
#include <hip/hip_runtime.h>

#include <algorithm>

constexpr int kThreads = 256;
constexpr int64_t kMaxBlocks = 2048;

__global__ void loss_kernel(const float* __restrict__ logits, const int64_t* __restrict__ targets,
                            double* total, int64_t rows, int64_t classes) {
  const int lane = threadIdx.x % warpSize;
  const int64_t wave = (int64_t(blockIdx.x) * blockDim.x + threadIdx.x) / warpSize;
  const int64_t waves = int64_t(gridDim.x) * blockDim.x / warpSize;
  for (int64_t row = wave; row < rows; row += waves) {
    const float* x = logits + row * classes;

    float peak = -INFINITY;
    for (int64_t i = lane; i < classes; i += warpSize) peak = fmaxf(peak, x[i]);
    for (int mask = warpSize / 2; mask > 0; mask /= 2) peak = fmaxf(peak, __shfl_xor(peak, mask));

    float sum = 0.f;
    for (int64_t i = lane; i < classes; i += warpSize) sum += expf(x[i] - peak);
    for (int mask = warpSize / 2; mask > 0; mask /= 2) sum += __shfl_xor(sum, mask);

    if (lane == 0) atomicAdd(total, double(peak - x[targets[row]] + logf(sum)));
  }
}

__global__ void mean_kernel(const double* total, float* mean, int64_t n) { *mean = *total / n; }

torch::Tensor mean_cross_entropy(torch::Tensor logits, torch::Tensor targets) {
  TORCH_CHECK(logits.is_cuda() && logits.is_contiguous(),
              "logits must be a contiguous device tensor");
  TORCH_CHECK(targets.is_cuda() && targets.is_contiguous(),
              "targets must be a contiguous device tensor");
  const int64_t rows = logits.size(0);
  TORCH_CHECK(targets.numel() == rows, "targets must have one class per row of logits");
  auto total = torch::zeros({}, logits.options().dtype(torch::kFloat64));
  auto mean = torch::empty({}, logits.options());
  const hipStream_t stream = at::cuda::getCurrentCUDAStream();
  loss_kernel<<<std::min(rows, kMaxBlocks), kThreads, 0, stream>>>(
      logits.data_ptr<float>(), targets.data_ptr<int64_t>(), total.data_ptr<double>(), rows,
      logits.size(1));
  mean_kernel<<<1, 1, 0, stream>>>(total.data_ptr<double>(), mean.data_ptr<float>(), rows);
  return mean;
}
"""

DECLARATION = """
torch::Tensor mean_cross_entropy(torch::Tensor logits, torch::Tensor targets);
"""

extension = load_inline(
    name="mean_cross_entropy",
    cpp_sources=DECLARATION,
    cuda_sources=SOURCE,
    functions=["mean_cross_entropy"],
)


class ModelNew(nn.Module):
    def forward(self, predictions: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        return extension.mean_cross_entropy(predictions, targets)
