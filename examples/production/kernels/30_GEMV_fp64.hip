// A float64 matrix-vector product, with 32 lanes for each row.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

#include "formats.h"
#include "reductions.h"

constexpr int kThreads = 256;

__global__ void gemv(const double* a, const double* x, double* y, int m, int n) {
  const int64_t row = (blockIdx.x * kThreads + threadIdx.x) / kLanes;
  const int lane = threadIdx.x % kLanes;
  if (row >= m) return;
  double sum = 0;
  for (int j = lane; j < n; j += kLanes) sum += a[row * n + j] * x[j];
  sum = reduce_lanes(sum, Add());
  if (lane == 0) y[row] = sum;
}

torch::Tensor run(torch::Tensor a, torch::Tensor x) {
  const int m = a.size(0), n = a.size(1);
  auto y = empty_beside(a, {m}, torch::kFloat64);
  gemv<<<ceil_div(m, kThreads / kLanes), kThreads>>>(elements<double>(a), elements<double>(x),
                                                     elements<double>(y), m, n);
  return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
