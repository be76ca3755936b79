// Quantisation to MXFP4. Four lanes hold one block of 32, and each packs its 8 codes into a word.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

#include "formats.h"
#include "reductions.h"

constexpr int kThreads = 256, kBlock = 32, kPerWord = 8, kWordsPerBlock = kBlock / kPerWord;

// The E8M0 code of the least power of two that brings `peak` down to 6, which is 1.5 * 2^2.
__device__ unsigned scale_code_for(float peak) {
  const unsigned bits = __float_as_uint(fmaxf(peak, 0x1p-124f));
  const bool is_over_one_and_a_half = (bits & 0x7fffff) > 0x400000;
  return (bits >> 23) - 2 + is_over_one_and_a_half;
}

__global__ void quantise(const Bf16* x, uint32_t* packed, uint8_t* scales, int64_t words) {
  const int64_t word = int64_t(blockIdx.x) * kThreads + threadIdx.x;
  if (word >= words) return;
  float values[kPerWord], peak = 0.f;
  for (int i = 0; i < kPerWord; ++i) {
    values[i] = __bfloat162float(x[word * kPerWord + i]);
    peak = fmaxf(peak, fabsf(values[i]));
  }
  const unsigned scale_code = scale_code_for(reduce_lanes<kWordsPerBlock>(peak, Larger()));
  if (word % kWordsPerBlock == 0) scales[word / kWordsPerBlock] = scale_code;
  const float inverse = 1.f / decode_e8m0(scale_code);
  uint32_t codes = 0;
  for (int i = 0; i < kPerWord; ++i) codes |= encode_e2m1(values[i] * inverse) << 4 * i;
  packed[word] = codes;
}

std::tuple<torch::Tensor, torch::Tensor> run(torch::Tensor x) {
  const int64_t tokens = x.size(0), width = x.size(1), words = x.numel() / kPerWord;
  auto packed = empty_beside(x, {tokens, width / 2}, torch::kFloat4_e2m1fn_x2);
  auto scales = empty_beside(x, {tokens, width / kBlock}, torch::kFloat8_e8m0fnu);
  quantise<<<ceil_div(words, kThreads), kThreads>>>(elements<Bf16>(x), elements<uint32_t>(packed),
                                                    elements<uint8_t>(scales), words);
  return {packed, scales};
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
