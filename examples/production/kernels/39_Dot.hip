// A dot product in two stages, so that the order of the sum is always the same.

#include <torch/extension.h>

#include "reductions.h"

constexpr int kThreads = 256;
constexpr int64_t kChunk = 8192;

__global__ void chunk_kernel(const double* x, const double* y, double* partials, int64_t n) {
  const int64_t start = blockIdx.x * kChunk, end = start + kChunk < n ? start + kChunk : n;
  double own = 0;
  for (int64_t i = start + threadIdx.x; i < end; i += kThreads) own += x[i] * y[i];
  const double sum = reduce_workgroup<kThreads>(own, Add{});
  if (threadIdx.x == 0) partials[blockIdx.x] = sum;
}

__global__ void total_kernel(const double* partials, double* out, int chunks) {
  double sum = 0;
  for (int i = threadIdx.x; i < chunks; i += kThreads) sum += partials[i];
  sum = reduce_workgroup<kThreads>(sum, Add{});
  if (threadIdx.x == 0) *out = sum;
}

torch::Tensor run(torch::Tensor x, torch::Tensor y) {
  const int64_t chunks = (x.numel() + kChunk - 1) / kChunk;
  auto partials = torch::empty({chunks}, x.options()), out = torch::empty({}, x.options());
  chunk_kernel<<<chunks, kThreads>>>(x.data_ptr<double>(), y.data_ptr<double>(),
                                     partials.data_ptr<double>(), x.numel());
  total_kernel<<<1, kThreads>>>(partials.data_ptr<double>(), out.data_ptr<double>(), chunks);
  return out;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
