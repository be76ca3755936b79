// bfloat16 numbers, eight at a time: the widest load or store that one lane can make.
#pragma once

#include "formats.h"

constexpr int kPack = 8;

struct alignas(16) Pack {
  Bf16 numbers[kPack];
};

__device__ inline float get(const Pack& pack, int i) { return __bfloat162float(pack.numbers[i]); }

__device__ inline Pack rounded(const float (&values)[kPack], float factor = 1.f) {
  Pack pack;
#pragma unroll
  for (int i = 0; i < kPack; ++i) pack.numbers[i] = __float2bfloat16(values[i] * factor);
  return pack;
}

// sum + a . b
__device__ inline float add_dot(float sum, Pack a, Pack b) {
#pragma unroll
  for (int i = 0; i < kPack; ++i) sum += get(a, i) * get(b, i);
  return sum;
}

// sums += weight * pack
__device__ inline void add_scaled(float (&sums)[kPack], float weight, Pack pack) {
#pragma unroll
  for (int i = 0; i < kPack; ++i) sums[i] += weight * get(pack, i);
}
