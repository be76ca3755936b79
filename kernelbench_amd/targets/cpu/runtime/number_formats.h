// The floating-point formats of fewer than 32 bits, and the vectors that hold them.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "card.h"

namespace kernelbench {

// Mirrored by matrix_cores.py.
enum class Format : uint32_t { kF64, kF32, kXf32, kF16, kBf16, kFp8, kBf8, kI32, kI8 };

// LLVM passes a short vector in the low end of an SSE register. C does so only for a full one.
template <class T>
using Vector [[gnu::vector_size(16)]] = T;

// The runtime is built for any x86-64, where a conversion by the compiler is a library call.
inline float from_f16(uint16_t bits) {
  const uint32_t sign = uint32_t(bits & 0x8000) << 16, magnitude = bits & 0x7FFF;
  float value = std::bit_cast<float>((magnitude << 13) + ((127 - 15) << 23));
  if (magnitude < 0x0400) value = magnitude * 0x1p-24f;
  if (magnitude >= 0x7C00) value = magnitude == 0x7C00 ? INFINITY : NAN;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(value) | sign);
}

inline float from_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

// gfx950 has the OCP formats. gfx942 has FNUZ: a bias greater by one, and NaN in the place of -0.
struct EightBitFormat {
  int mantissa_bits;
  int bias;
  uint8_t largest;
  uint8_t overflow;
  uint8_t nan;

  float decode(uint8_t bits) const;
  uint8_t encode(float value) const;
};

constexpr EightBitFormat kFp8 =
    kIsCdna4 ? EightBitFormat{3, 7, 0x7E, 0x7F, 0x7F} : EightBitFormat{3, 8, 0x7F, 0x80, 0x80};
constexpr EightBitFormat kBf8 =
    kIsCdna4 ? EightBitFormat{2, 15, 0x7B, 0x7C, 0x7F} : EightBitFormat{2, 16, 0x7F, 0x80, 0x80};

}  // namespace kernelbench
