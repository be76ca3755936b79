// An MXFP8 product. Each code is decoded and scaled on its way to LDS.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

#include "formats.h"
#include "tiled_product.h"

constexpr int kBlock = 32;

__device__ float value_at(Fp8 fp8, const uint8_t* codes, const uint8_t* scales, int64_t index) {
  return fp8.decode(codes[index]) * decode_e8m0(scales[index / kBlock]);
}

__global__ __launch_bounds__(kTileThreads) void gemm(Fp8 fp8, const uint8_t* a,
                                                     const uint8_t* a_scales, const uint8_t* b,
                                                     const uint8_t* b_scales, Bf16* c, int m, int n,
                                                     int k) {
  multiply<float>(
      m, n, k, [&](int64_t i, int l) { return value_at(fp8, a, a_scales, i * k + l); },
      [&](int64_t j, int l) { return value_at(fp8, b, b_scales, j * k + l); },
      [&](int64_t i, int j, float sum) { c[i * n + j] = __float2bfloat16(sum); });
}

torch::Tensor run(torch::Tensor a, torch::Tensor a_scales, torch::Tensor b,
                  torch::Tensor b_scales) {
  const int m = a.size(0), n = b.size(0), k = a.size(1);
  auto c = empty_beside(a, {m, n}, torch::kBFloat16);
  gemm<<<tile_grid(m, n), kTileThreads>>>(Fp8::of(a), elements<uint8_t>(a),
                                          elements<uint8_t>(a_scales), elements<uint8_t>(b),
                                          elements<uint8_t>(b_scales), elements<Bf16>(c), m, n, k);
  return c;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
