// A product with up to four tokens. 32 lanes read one row of the weight, 16 bytes at a time, and
// use it for every token.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

#include "formats.h"
#include "reductions.h"

constexpr int kThreads = 256, kMostTokens = 4, kChunk = 8;

struct alignas(16) Chunk {
  Bf16 values[kChunk];
};

__global__ void skinny_gemm(const Chunk* x, const Chunk* weight, Bf16* y, int m, int n,
                            int chunks) {
  const int64_t row = (blockIdx.x * kThreads + threadIdx.x) / kLanes;
  const int lane = threadIdx.x % kLanes;
  if (row >= n) return;
  float sums[kMostTokens] = {};
  for (int chunk = lane; chunk < chunks; chunk += kLanes) {
    const Chunk weights = weight[row * chunks + chunk];
#pragma unroll
    for (int token = 0; token < kMostTokens; ++token) {
      if (token >= m) continue;
      const Chunk inputs = x[token * chunks + chunk];
      for (int i = 0; i < kChunk; ++i) {
        sums[token] += __bfloat162float(inputs.values[i]) * __bfloat162float(weights.values[i]);
      }
    }
  }
#pragma unroll
  for (int token = 0; token < kMostTokens; ++token) {
    if (token >= m) continue;
    const float sum = reduce_lanes(sums[token], Add());
    if (lane == 0) y[token * n + row] = __float2bfloat16(sum);
  }
}

torch::Tensor run(torch::Tensor x, torch::Tensor weight) {
  const int m = x.size(0), n = weight.size(0), k = x.size(1);
  TORCH_CHECK(m <= kMostTokens && k % kChunk == 0, "needs m <= 4, and k a multiple of 8");
  auto y = empty_beside(x, {m, n}, torch::kBFloat16);
  skinny_gemm<<<ceil_div(n, kThreads / kLanes), kThreads>>>(
      elements<Chunk>(x), elements<Chunk>(weight), elements<Bf16>(y), m, n, k / kChunk);
  return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
