// A few very long rows would leave most of the card idle at one workgroup each, so the rows are
// cut into chunks. One kernel sums each chunk, and a second combines the sums and normalizes.

#include <ATen/cuda/CUDAContext.h>
#include <hip/hip_runtime.h>
#include <torch/extension.h>

#include "block_sum.h"

constexpr int kThreads = 256;
constexpr int64_t kChunk = 16384;

// In double, because the variance is the difference of two numbers that may be close.
struct Moments {
  double sum, squares;
};

// In both kernels, blockIdx.x is the row and blockIdx.y is the chunk.
__global__ void moments_kernel(const float* __restrict__ x, Moments* __restrict__ moments,
                               int64_t cols) {
  x += blockIdx.x * cols;
  const int64_t start = blockIdx.y * kChunk, end = start + kChunk < cols ? start + kChunk : cols;
  double sum = 0, squares = 0;
  for (int64_t i = start + threadIdx.x; i < end; i += kThreads) {
    const double value = x[i];
    sum += value;
    squares += value * value;
  }
  sum = block_sum(sum);
  squares = block_sum(squares);
  if (threadIdx.x == 0) moments[int64_t(blockIdx.x) * gridDim.y + blockIdx.y] = {sum, squares};
}

__global__ void normalize_kernel(const float* __restrict__ x, const Moments* __restrict__ moments,
                                 const float* __restrict__ weight, const float* __restrict__ bias,
                                 float* __restrict__ y, int64_t cols, double eps) {
  x += blockIdx.x * cols;
  y += blockIdx.x * cols;
  moments += int64_t(blockIdx.x) * gridDim.y;
  double sum = 0, squares = 0;
  for (int chunk = threadIdx.x; chunk < gridDim.y; chunk += kThreads) {
    sum += moments[chunk].sum;
    squares += moments[chunk].squares;
  }
  const double mean = block_sum(sum) / cols;
  const double variance = block_sum(squares) / cols - mean * mean;
  const float shift = mean, scale = rsqrt(variance + eps);

  const int64_t start = blockIdx.y * kChunk, end = start + kChunk < cols ? start + kChunk : cols;
  for (int64_t i = start + threadIdx.x; i < end; i += kThreads) {
    y[i] = (x[i] - shift) * scale * weight[i] + bias[i];
  }
}

torch::Tensor normalize(torch::Tensor x, torch::Tensor weight, torch::Tensor bias, double eps) {
  TORCH_CHECK(x.is_cuda() && x.is_contiguous(), "x must be a contiguous device tensor");
  const int64_t cols = weight.numel(), rows = x.numel() / cols;
  const int64_t chunks = (cols + kChunk - 1) / kChunk;
  auto y = torch::empty_like(x);
  auto workspace = torch::empty({rows, chunks, 2}, x.options().dtype(torch::kFloat64));
  auto* moments = reinterpret_cast<Moments*>(workspace.data_ptr<double>());
  const dim3 blocks(rows, chunks);
  const hipStream_t stream = at::cuda::getCurrentCUDAStream();
  moments_kernel<<<blocks, kThreads, 0, stream>>>(x.data_ptr<float>(), moments, cols);
  normalize_kernel<<<blocks, kThreads, 0, stream>>>(
      x.data_ptr<float>(), moments, weight.data_ptr<float>(), bias.data_ptr<float>(),
      y.data_ptr<float>(), cols, eps);
  return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("normalize", &normalize); }
