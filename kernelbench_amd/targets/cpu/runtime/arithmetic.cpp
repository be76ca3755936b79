// The single-lane instructions that LLVM has no portable form of. Where the card approximates,
// to about one unit in the last place, these are as exact as the host's math library.
#include <x86intrin.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "emulator.h"

using Half2 = _Float16 __attribute__((vector_size(4)));

KB_EXPORT _Float16 kb_amdgcn_rcp_f16(_Float16 x) { return 1 / float(x); }
KB_EXPORT float kb_amdgcn_rcp_f32(float x) { return 1 / x; }
KB_EXPORT double kb_amdgcn_rcp_f64(double x) { return 1 / x; }
KB_EXPORT _Float16 kb_amdgcn_rsq_f16(_Float16 x) { return 1 / std::sqrt(float(x)); }
KB_EXPORT float kb_amdgcn_rsq_f32(float x) { return 1 / std::sqrt(double(x)); }
KB_EXPORT double kb_amdgcn_rsq_f64(double x) { return 1 / std::sqrt(x); }
KB_EXPORT float kb_amdgcn_sqrt_f32(float x) { return std::sqrt(x); }
KB_EXPORT double kb_amdgcn_sqrt_f64(double x) { return std::sqrt(x); }
KB_EXPORT float kb_amdgcn_exp2_f32(float x) { return std::exp2(x); }
KB_EXPORT float kb_amdgcn_log_f32(float x) { return std::log2(x); }
KB_EXPORT float kb_amdgcn_sin_f32(float turns) { return std::sin(2 * std::numbers::pi * turns); }
KB_EXPORT float kb_amdgcn_cos_f32(float turns) { return std::cos(2 * std::numbers::pi * turns); }

KB_EXPORT float kb_amdgcn_fract_f32(float x) {
  return std::min(x - std::floor(x), std::nextafter(1.0f, 0.0f));
}

KB_EXPORT double kb_amdgcn_fract_f64(double x) {
  return std::min(x - std::floor(x), std::nextafter(1.0, 0.0));
}

KB_EXPORT float kb_amdgcn_fmed3_f32(float a, float b, float c) {
  if (std::isnan(a) || std::isnan(b) || std::isnan(c)) return std::fmin(std::fmin(a, b), c);
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

KB_EXPORT float kb_amdgcn_fdot2(Half2 a, Half2 b, float sum, uint32_t clamp) {
  const float dot = double(a[0]) * double(b[0]) + double(a[1]) * double(b[1]) + sum;
  return clamp & 1 ? std::clamp(dot, 0.0f, 1.0f) : dot;
}

KB_EXPORT uint32_t kb_amdgcn_ubfe_i32(uint32_t bits, uint32_t offset, uint32_t width) {
  return bits >> offset % 32 & ((1u << width % 32) - 1);
}

KB_EXPORT int32_t kb_amdgcn_sbfe_i32(int32_t bits, uint32_t offset, uint32_t width) {
  if (width % 32 == 0) return 0;
  const uint32_t spare = 32 - width % 32;
  return int32_t(uint32_t(bits >> offset % 32) << spare) >> spare;
}

KB_EXPORT uint32_t kb_amdgcn_perm(uint32_t high, uint32_t low, uint32_t selectors) {
  const uint64_t source = uint64_t{high} << 32 | low;
  uint32_t result = 0;
  for (int shift = 0; shift < 32; shift += 8) {
    const uint32_t selector = selectors >> shift & 0xFF;
    uint8_t byte = selector == 12 ? 0 : 0xFF;
    if (selector < 8) {
      byte = source >> 8 * selector;
    } else if (selector < 12) {
      byte = -(source >> (16 * (selector - 8) + 15) & 1);
    }
    result |= uint32_t{byte} << shift;
  }
  return result;
}

// All memory is one kind here, and the generic paths suit it.
KB_EXPORT bool kb_amdgcn_is_shared(void*) { return false; }
KB_EXPORT bool kb_amdgcn_is_private(void*) { return false; }

KB_EXPORT uint64_t kb_amdgcn_s_memtime() { return __rdtsc(); }
KB_EXPORT uint64_t kb_amdgcn_s_memrealtime() { return __rdtsc(); }

// x86 code calls these to round to bfloat16, and libgcc has them only from version 13. A
// bfloat16 is returned in the low half of a floating-point register.
KB_EXPORT float __truncsfbf2(float x) {
  const uint32_t bits = std::bit_cast<uint32_t>(x);
  const uint32_t to_nearest_even = bits + 0x7FFF + (bits >> 16 & 1);
  return std::bit_cast<float>(std::isnan(x) ? bits >> 16 | 0x40 : to_nearest_even >> 16);
}

KB_EXPORT float __truncdfbf2(double x) { return __truncsfbf2(x); }
