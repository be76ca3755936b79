// The floating-point formats of fewer than 32 bits, and the vectors that hold them. They are those
// of table 30 in AMD's CDNA4 ISA guide.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>

#include "card.h"

namespace kernelbench {

// Mirrored by number_formats.py.
enum class Format : uint32_t {
  kFp8,
  kBf8,
  kFp6,
  kBf6,
  kFp4,
  kF16,
  kBf16,
  kF32,
  kXf32,
  kF64,
  kI8,
  kI32
};

// LLVM passes a short vector in the low end of an SSE register. C does so only for a full one.
template <class T>
using Vector [[gnu::vector_size(16)]] = T;

// The runtime is built for any x86-64, where a conversion by the compiler is a library call.
inline float from_f16(uint16_t bits) {
#ifdef __F16C__
  return std::bit_cast<_Float16>(bits);
#else
  const uint32_t sign = uint32_t(bits & 0x8000) << 16, magnitude = bits & 0x7FFF;
  float value = std::bit_cast<float>((magnitude << 13) + ((127 - 15) << 23));
  if (magnitude < 0x0400) value = magnitude * 0x1p-24f;
  if (magnitude >= 0x7C00) value = magnitude == 0x7C00 ? INFINITY : NAN;
  return std::bit_cast<float>(std::bit_cast<uint32_t>(value) | sign);
#endif
}

inline float from_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

struct SmallFloat {
  int bits;
  int mantissa_bits;
  int bias;
  // The codes of the largest number, of what anything larger becomes, and of what a NaN becomes.
  uint32_t largest;
  uint32_t overflow;
  uint32_t nan;

  uint32_t sign_bit() const { return 1u << (bits - 1); }
  float decode(uint32_t code) const;
  // To the nearest, ties to even. With `random`, that fraction of a step is added and the rest cut.
  uint32_t encode(double value, std::optional<uint32_t> random = {}) const;
};

// gfx950 has the OCP formats. gfx942 has FNUZ: a bias greater by one, and NaN in the place of -0.
constexpr SmallFloat kFp8 =
    kIsCdna4 ? SmallFloat{8, 3, 7, 0x7E, 0x7F, 0x7F} : SmallFloat{8, 3, 8, 0x7F, 0x80, 0x80};
constexpr SmallFloat kBf8 =
    kIsCdna4 ? SmallFloat{8, 2, 15, 0x7B, 0x7C, 0x7F} : SmallFloat{8, 2, 16, 0x7F, 0x80, 0x80};
// In the order of `Format`. Those of 6 and 4 bits have no infinity and no NaN, and saturate.
constexpr SmallFloat kSmallFloats[] = {kFp8,
                                       kBf8,
                                       {6, 3, 1, 0x1F, 0x1F, 0x1F},
                                       {6, 2, 3, 0x1F, 0x1F, 0x1F},
                                       {4, 1, 1, 0x7, 0x7, 0x7},
                                       {16, 10, 15, 0x7BFF, 0x7C00, 0x7E00},
                                       {16, 7, 127, 0x7F7F, 0x7F80, 0x7FC0}};

constexpr const SmallFloat& small_float(Format format) { return kSmallFloats[uint32_t(format)]; }

// The power of two that an E8M0 scale stands for.
inline double from_e8m0(uint8_t code) {
  return code == 0xFF ? NAN : std::bit_cast<double>(uint64_t{code + 1023u - 127u} << 52);
}

// Items are packed from the lowest bit up, with no gaps.
inline uint32_t packed_item(const uint8_t* bytes, uint32_t index, uint32_t bits) {
  const uint32_t first = index * bits, last = first + bits - 1;
  const uint32_t pair = bytes[first / 8] | bytes[last / 8] << 8;
  return pair >> first % 8 & ((1u << bits) - 1);
}

}  // namespace kernelbench
