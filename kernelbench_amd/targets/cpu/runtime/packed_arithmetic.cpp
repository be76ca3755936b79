// The single-lane instructions on bit fields and on several small numbers in one register.
#include <algorithm>
#include <limits>
#include <type_traits>

#include "emulator.h"
#include "number_formats.h"

using namespace kernelbench;

namespace {

template <class Word>
int64_t field(Word bits, uint32_t offset, uint32_t width) {
  return Word(uint32_t(bits) << (32 - width - offset)) >> (32 - width);
}

template <class Word>
Word dot(Word a, Word b, uint32_t width, Word sum, uint32_t clamp) {
  int64_t total = sum;
  for (uint32_t at = 0; at < 32; at += width) total += field(a, at, width) * field(b, at, width);
  using Limits = std::numeric_limits<Word>;
  return clamp & 1 ? std::clamp<int64_t>(total, Limits::min(), Limits::max()) : total;
}

float float_dot(float (*decode)(uint16_t), Vector<uint16_t> a, Vector<uint16_t> b, float sum,
                uint32_t clamp) {
  const float dot = double(decode(a[0])) * decode(b[0]) + double(decode(a[1])) * decode(b[1]) + sum;
  return clamp & 1 ? std::clamp(dot, 0.0f, 1.0f) : dot;
}

uint32_t absolute_differences(uint32_t a, uint32_t b, uint32_t width, bool skips_zeros_of_b) {
  uint32_t total = 0;
  for (uint32_t at = 0; at < 32; at += width) {
    if (skips_zeros_of_b && field(b, at, width) == 0) continue;
    total += std::abs(field(a, at, width) - field(b, at, width));
  }
  return total;
}

}  // namespace

KB_EXPORT float kb_amdgcn_fdot2(Vector<uint16_t> a, Vector<uint16_t> b, float sum, uint32_t clamp) {
  return float_dot(from_f16, a, b, sum, clamp);
}

KB_EXPORT float kb_amdgcn_fdot2_f32_bf16(Vector<uint16_t> a, Vector<uint16_t> b, float sum,
                                         uint32_t clamp) {
  return float_dot(from_bf16, a, b, sum, clamp);
}

KB_EXPORT float kb_amdgcn_fdot2c_f32_bf16(Vector<uint16_t> a, Vector<uint16_t> b, float sum,
                                          uint32_t clamp) {
  return float_dot(from_bf16, a, b, sum, clamp);
}

#define KB_DEFINE_DOTS(sign, Word)                                                  \
  KB_EXPORT Word kb_amdgcn_##sign##dot2(Vector<Word> a, Vector<Word> b, Word sum,   \
                                        uint32_t clamp) {                           \
    return dot<Word>(a[0], b[0], 16, sum, clamp);                                   \
  }                                                                                 \
  KB_EXPORT Word kb_amdgcn_##sign##dot4(Word a, Word b, Word sum, uint32_t clamp) { \
    return dot(a, b, 8, sum, clamp);                                                \
  }                                                                                 \
  KB_EXPORT Word kb_amdgcn_##sign##dot8(Word a, Word b, Word sum, uint32_t clamp) { \
    return dot(a, b, 4, sum, clamp);                                                \
  }

KB_DEFINE_DOTS(s, int32_t)
KB_DEFINE_DOTS(u, uint32_t)

KB_EXPORT uint32_t kb_amdgcn_sad_u8(uint32_t a, uint32_t b, uint32_t sum) {
  return sum + absolute_differences(a, b, 8, false);
}

KB_EXPORT uint32_t kb_amdgcn_sad_hi_u8(uint32_t a, uint32_t b, uint32_t sum) {
  return sum + (absolute_differences(a, b, 8, false) << 16);
}

KB_EXPORT uint32_t kb_amdgcn_sad_u16(uint32_t a, uint32_t b, uint32_t sum) {
  return sum + absolute_differences(a, b, 16, false);
}

KB_EXPORT uint32_t kb_amdgcn_msad_u8(uint32_t a, uint32_t b, uint32_t sum) {
  return sum + absolute_differences(a, b, 8, true);
}

KB_EXPORT uint32_t kb_amdgcn_lerp(uint32_t a, uint32_t b, uint32_t round_up) {
  uint32_t result = 0;
  for (uint32_t at = 0; at < 32; at += 8) {
    result |= (field(a, at, 8) + field(b, at, 8) + field(round_up, at, 1)) / 2 << at;
  }
  return result;
}

KB_EXPORT uint32_t kb_amdgcn_alignbyte(uint32_t high, uint32_t low, uint32_t bytes) {
  return (uint64_t{high} << 32 | low) >> 8 * (bytes & 3);
}

KB_EXPORT uint32_t kb_amdgcn_bitop3_i32(uint32_t a, uint32_t b, uint32_t c, uint32_t truth_table) {
  uint32_t result = 0;
  for (int row = 0; row < 8; ++row) {
    if (truth_table >> row & 1)
      result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
}

KB_EXPORT uint16_t kb_amdgcn_bitop3_i16(uint32_t a, uint32_t b, uint32_t c, uint32_t truth_table) {
  return kb_amdgcn_bitop3_i32(a, b, c, truth_table);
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
