// RoPE and the cache's write in one kernel, with a workgroup for each token.

#include <torch/extension.h>

#include "packs.h"

constexpr int kHalf = 64;
constexpr int kHalfPacks = kHalf / kPack;
constexpr int kHeadPacks = 2 * kHalfPacks;
constexpr int kHeadsAtOnce = 8;

// x and out point at a pack in a head's first half, and c and s at its eight angles.
__device__ void rotate(const Pack* x, Pack* out, const float* c, const float* s) {
  const Pack a = x[0], b = x[kHalfPacks];
  float first[kPack], second[kPack];
  for (int i = 0; i < kPack; ++i) {
    first[i] = get(a, i) * c[i] - get(b, i) * s[i];
    second[i] = get(b, i) * c[i] + get(a, i) * s[i];
  }
  out[0] = rounded(first);
  out[kHalfPacks] = rounded(second);
}

__global__ void rope_and_cache_kernel(const Pack* q, const Pack* k, const Pack* v,
                                      const int64_t* positions, const float* cosines,
                                      const float* sines, const int64_t* slots, Pack* key_cache,
                                      Pack* value_cache, Pack* out, int heads, int kv_heads) {
  const int64_t token = blockIdx.x, angle = positions[token] * kHalf + threadIdx.x * kPack;
  for (int head = threadIdx.y; head < heads; head += kHeadsAtOnce) {
    const int64_t place = (token * heads + head) * kHeadPacks + threadIdx.x;
    rotate(q + place, out + place, cosines + angle, sines + angle);
  }
  for (int head = threadIdx.y; head < kv_heads; head += kHeadsAtOnce) {
    const int64_t from = (token * kv_heads + head) * kHeadPacks + threadIdx.x;
    const int64_t to = (slots[token] * kv_heads + head) * kHeadPacks + threadIdx.x;
    rotate(k + from, key_cache + to, cosines + angle, sines + angle);
    value_cache[to] = v[from];
    value_cache[to + kHalfPacks] = v[from + kHalfPacks];
  }
}

torch::Tensor run(torch::Tensor q, torch::Tensor k, torch::Tensor v, torch::Tensor positions,
                  torch::Tensor cosines, torch::Tensor sines, torch::Tensor slots,
                  torch::Tensor key_cache, torch::Tensor value_cache) {
  auto out = torch::empty_like(q);
  rope_and_cache_kernel<<<q.size(0), dim3(kHalfPacks, kHeadsAtOnce)>>>(
      elements<Pack>(q), elements<Pack>(k), elements<Pack>(v), positions.data_ptr<int64_t>(),
      cosines.data_ptr<float>(), sines.data_ptr<float>(), slots.data_ptr<int64_t>(),
      elements<Pack>(key_cache), elements<Pack>(value_cache), elements<Pack>(out), q.size(1),
      k.size(1));
  return out;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
