// The instructions that convert to and from narrow formats.
#include <algorithm>
#include <cstring>

#include "emulator.h"
#include "number_formats.h"

namespace kernelbench {

static double power_of_two(int exponent) {
  return std::bit_cast<double>(uint64_t(exponent + 1023) << 52);
}

float SmallFloat::decode(uint32_t code) const {
  const uint32_t magnitude = code & (sign_bit() - 1);
  if (nan == sign_bit() && (code & (2 * sign_bit() - 1)) == nan) return NAN;
  float value = magnitude == overflow && overflow != nan ? INFINITY : NAN;
  if (magnitude <= largest) {
    const int exponent = std::max<int>(magnitude >> mantissa_bits, 1);
    const int significand = magnitude - ((exponent - 1) << mantissa_bits);
    value = significand * power_of_two(exponent - bias - mantissa_bits);
  }
  return code & sign_bit() ? -value : value;
}

uint32_t SmallFloat::encode(double value, std::optional<uint32_t> random) const {
  const uint32_t sign = std::signbit(value) ? sign_bit() : 0;
  if (std::isnan(value)) return nan == largest ? sign | nan : nan;
  if (std::isinf(value)) return sign | overflow;
  const int exponent =
      std::max<int>((std::bit_cast<uint64_t>(value) >> 52 & 0x7FF) - 1023, 1 - bias);
  const double steps = std::abs(value) * power_of_two(mantissa_bits - exponent);
  const uint32_t significand = random ? steps + *random * 0x1p-32 : std::rint(steps);
  const uint32_t magnitude = ((exponent + bias - 1) << mantissa_bits) + significand;
  if (magnitude == 0 && nan == sign_bit()) return 0;
  return sign | (magnitude > largest ? overflow : magnitude);
}

namespace {

Vector<float> decode_pair(const SmallFloat& format, uint32_t bits, bool high) {
  return {format.decode(bits >> 16 * high), format.decode(bits >> (16 * high + 8))};
}

uint32_t encode_pair(const SmallFloat& format, float a, float b, uint32_t old, bool high) {
  const uint32_t pair = format.encode(a) | format.encode(b) << 8;
  return high ? pair << 16 | (old & 0xFFFF) : (old & 0xFFFF0000) | pair;
}

uint16_t to_f16_toward_zero(float value) {
  const uint16_t nearest = std::bit_cast<uint16_t>(_Float16(value));
  return nearest - (std::abs(from_f16(nearest)) > std::abs(value));
}

double read_item(Format format, const uint8_t* bytes, uint32_t index) {
  if (format == Format::kF32) return reinterpret_cast<const float*>(bytes)[index];
  return small_float(format).decode(packed_item(bytes, index, small_float(format).bits));
}

void write_item(Format format, uint8_t* bytes, uint32_t index, double value,
                std::optional<uint32_t> random) {
  if (format == Format::kF32) {
    reinterpret_cast<float*>(bytes)[index] = value;
    return;
  }
  const SmallFloat& small = small_float(format);
  const uint32_t first = index * small.bits, mask = ((1u << small.bits) - 1) << first % 8;
  uint16_t pair;
  std::memcpy(&pair, bytes + first / 8, sizeof pair);
  pair = (pair & ~mask) | small.encode(value, random) << first % 8;
  std::memcpy(bytes + first / 8, &pair, sizeof pair);
}

}  // namespace

KB_EXPORT uint32_t kb_amdgcn_prng_b32(uint32_t state) {
  return state << 1 ^ (state >> 31 ? 197 : 0);
}

// Converts `count` items. A register may have room for several times that many, and the two parts
// say which are read and which replaced. Only the exponent of `scale` counts.
KB_EXPORT void kb_convert(const uint8_t* source, uint8_t* result, Format from, Format to,
                          uint32_t count, uint32_t source_part, uint32_t result_part,
                          uint32_t is_stochastic, uint32_t seed, float scale) {
  double factor = from_e8m0(std::bit_cast<uint32_t>(scale) >> 23);
  if (to <= Format::kFp4) factor = 1 / factor;
  for (uint32_t index = 0; index < count; ++index, seed = kb_amdgcn_prng_b32(seed)) {
    const double value = read_item(from, source, source_part % 4 * count + index) * factor;
    write_item(to, result, result_part % 4 * count + index, value,
               is_stochastic ? std::optional(seed) : std::nullopt);
  }
}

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
