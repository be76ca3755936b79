// The instructions that convert to and from narrow formats.
#include <algorithm>

#include "emulator.h"
#include "number_formats.h"

namespace kernelbench {

float EightBitFormat::decode(uint8_t bits) const {
  const int magnitude = bits & 0x7F, one = 1 << mantissa_bits;
  if (bits == nan) return NAN;
  float value = magnitude == overflow && overflow != nan ? INFINITY : NAN;
  if (magnitude <= largest) {
    const int exponent = std::max(magnitude >> mantissa_bits, 1);
    const int significand = magnitude - (exponent - 1) * one;
    value = significand * std::bit_cast<float>((127 + exponent - bias - mantissa_bits) << 23);
  }
  return bits & 0x80 ? -value : value;
}

// To the nearest, ties to even, with no saturation.
uint8_t EightBitFormat::encode(float value) const {
  if (std::isnan(value)) return nan;
  const uint8_t sign = std::signbit(value) ? 0x80 : 0;
  if (std::isinf(value)) return sign | overflow;
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  const int significand = std::rint(std::ldexp(std::abs(value), mantissa_bits - exponent));
  const int magnitude = ((exponent + bias - 1) << mantissa_bits) + significand;
  if (magnitude == 0 && !kIsCdna4) return 0;
  return sign | (magnitude > largest ? overflow : magnitude);
}

namespace {

Vector<float> decode_pair(const EightBitFormat& format, uint32_t bits, bool high) {
  return {format.decode(bits >> 16 * high), format.decode(bits >> (16 * high + 8))};
}

uint32_t encode_pair(const EightBitFormat& format, float a, float b, uint32_t old, bool high) {
  const uint32_t pair = format.encode(a) | format.encode(b) << 8;
  return high ? pair << 16 | (old & 0xFFFF) : (old & 0xFFFF0000) | pair;
}

uint16_t to_f16_toward_zero(float value) {
  const uint16_t nearest = std::bit_cast<uint16_t>(_Float16(value));
  return nearest - (std::abs(from_f16(nearest)) > std::abs(value));
}

}  // namespace

#define KB_DEFINE_FOR_FORMAT(name, format)                                            \
  KB_EXPORT float kb_amdgcn_cvt_f32_##name(uint32_t bits, uint32_t byte) {            \
    return format.decode(bits >> 8 * (byte & 3));                                     \
  }                                                                                   \
  KB_EXPORT Vector<float> kb_amdgcn_cvt_pk_f32_##name(uint32_t bits, uint32_t high) { \
    return decode_pair(format, bits, high & 1);                                       \
  }                                                                                   \
  KB_EXPORT uint32_t kb_amdgcn_cvt_pk_##name##_f32(float a, float b, uint32_t old,    \
                                                   uint32_t high) {                   \
    return encode_pair(format, a, b, old, high & 1);                                  \
  }

KB_DEFINE_FOR_FORMAT(fp8, kFp8)
KB_DEFINE_FOR_FORMAT(bf8, kBf8)

KB_EXPORT Vector<uint16_t> kb_amdgcn_cvt_pkrtz(float a, float b) {
  return {to_f16_toward_zero(a), to_f16_toward_zero(b)};
}

KB_EXPORT Vector<int16_t> kb_amdgcn_cvt_pk_i16(int32_t a, int32_t b) {
  return {int16_t(std::clamp(a, INT16_MIN, INT16_MAX)),
          int16_t(std::clamp(b, INT16_MIN, INT16_MAX))};
}

KB_EXPORT Vector<uint16_t> kb_amdgcn_cvt_pk_u16(uint32_t a, uint32_t b) {
  return {uint16_t(std::min(a, 0xFFFFu)), uint16_t(std::min(b, 0xFFFFu))};
}

// x86 code calls these to round to bfloat16, and libgcc has them only from version 13. A
// bfloat16 is returned in the low half of a floating-point register.
KB_EXPORT float __truncsfbf2(float x) {
  const uint32_t bits = std::bit_cast<uint32_t>(x);
  const uint32_t to_nearest_even = bits + 0x7FFF + (bits >> 16 & 1);
  return std::bit_cast<float>(std::isnan(x) ? bits >> 16 | 0x40 : to_nearest_even >> 16);
}

KB_EXPORT float __truncdfbf2(double x) { return __truncsfbf2(x); }

}  // namespace kernelbench
