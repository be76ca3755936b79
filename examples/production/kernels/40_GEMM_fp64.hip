// A float64 product, tiled through LDS.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

#include "formats.h"
#include "tiled_product.h"

__global__ __launch_bounds__(kTileThreads) void gemm(const double* a, const double* b, double* c,
                                                     int m, int n, int k) {
  multiply<double>(
      m, n, k, [&](int64_t i, int l) { return a[i * k + l]; },
      [&](int j, int64_t l) { return b[l * n + j]; },
      [&](int64_t i, int j, double sum) { c[i * n + j] = sum; });
}

torch::Tensor run(torch::Tensor a, torch::Tensor b) {
  const int m = a.size(0), n = b.size(1), k = a.size(1);
  auto c = empty_beside(a, {m, n}, torch::kFloat64);
  gemm<<<tile_grid(m, n), kTileThreads>>>(elements<double>(a), elements<double>(b),
                                          elements<double>(c), m, n, k);
  return c;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
