// An fp8 product. The codes are decoded on their way to LDS, and summed in float32.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

#include "formats.h"
#include "tiled_product.h"

__global__ __launch_bounds__(kTileThreads) void gemm(Fp8 fp8, const uint8_t* a, const uint8_t* b,
                                                     Bf16* c, int m, int n, int k) {
  multiply<float>(
      m, n, k, [&](int64_t i, int l) { return fp8.decode(a[i * k + l]); },
      [&](int64_t j, int l) { return fp8.decode(b[j * k + l]); },
      [&](int64_t i, int j, float sum) { c[i * n + j] = __float2bfloat16(sum); });
}

torch::Tensor run(torch::Tensor a, torch::Tensor b) {
  const int m = a.size(0), n = b.size(0), k = a.size(1);
  auto c = empty_beside(a, {m, n}, torch::kBFloat16);
  gemm<<<tile_grid(m, n), kTileThreads>>>(Fp8::of(a), elements<uint8_t>(a), elements<uint8_t>(b),
                                          elements<Bf16>(c), m, n, k);
  return c;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
