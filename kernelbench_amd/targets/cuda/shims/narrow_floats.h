// What the fp8 and fp4 types of HIP have in common. CUDA's own convert only explicitly, and it has
// no FNUZ kind.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <math.h>

#include <type_traits>

#define KB_NARROW __host__ __device__ inline

using __hip_bfloat16_raw = __nv_bfloat16_raw;
using __hip_bfloat162_raw = __nv_bfloat162_raw;

namespace kernelbench {

// The code of the nearest magnitude, with ties to even. It may be past the format's largest.
KB_NARROW unsigned magnitude_code(double value, int mantissa_bits, int bias) {
  const double magnitude = fmin(fabs(value), 0x1p20);
  const int exponent = magnitude < ldexp(1.0, 1 - bias) ? 1 - bias : ilogb(magnitude);
  const auto steps = static_cast<unsigned>(rint(ldexp(magnitude, mantissa_bits - exponent)));
  return ((exponent + bias - 1) << mantissa_bits) + steps;
}

KB_NARROW float magnitude_of(unsigned code, int mantissa_bits, int bias) {
  const int exponent = code >> mantissa_bits, one = 1 << mantissa_bits;
  const int steps = (code & (one - 1)) + (exponent ? one : 0);
  return ldexpf(static_cast<float>(steps), (exponent ? exponent : 1) - bias - mantissa_bits);
}

// A Format has kBits, the types Two and Four that hold so many codes, encode and decode.
template <class Format>
struct Narrow {
  unsigned char __x;

  Narrow() = default;
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  KB_NARROW Narrow(T value) : __x(Format::encode(value)) {}
  KB_NARROW Narrow(__half value) : Narrow(__half2float(value)) {}
  KB_NARROW Narrow(__nv_bfloat16 value) : Narrow(__bfloat162float(value)) {}

  KB_NARROW operator float() const { return Format::decode(__x); }
  KB_NARROW explicit operator __half_raw() const { return __float2half(Format::decode(__x)); }
  KB_NARROW explicit operator __nv_bfloat16_raw() const {
    return __float2bfloat16(Format::decode(__x));
  }
  KB_NARROW operator __half() const { return __float2half(Format::decode(__x)); }
  KB_NARROW operator __nv_bfloat16() const { return __float2bfloat16(Format::decode(__x)); }
};

template <class Format>
struct NarrowTwo {
  typename Format::Two __x;

  NarrowTwo() = default;
  KB_NARROW NarrowTwo(float2 v) : __x(Format::encode(v.x) | Format::encode(v.y) << Format::kBits) {}
  KB_NARROW NarrowTwo(double2 v)
      : __x(Format::encode(v.x) | Format::encode(v.y) << Format::kBits) {}
  KB_NARROW NarrowTwo(__half2 v) : NarrowTwo(__half22float2(v)) {}
  KB_NARROW NarrowTwo(__nv_bfloat162 v) : NarrowTwo(make_float2(float(v.x), float(v.y))) {}

  KB_NARROW operator float2() const {
    constexpr unsigned kMask = (1u << Format::kBits) - 1;
    return make_float2(Format::decode(__x & kMask), Format::decode(__x >> Format::kBits));
  }
  KB_NARROW operator __half2() const { return __float22half2_rn(operator float2()); }
};

template <class Format>
struct NarrowFour {
  using Two = NarrowTwo<Format>;
  typename Format::Four __x;

  NarrowFour() = default;
  KB_NARROW NarrowFour(Two low, Two high)
      : __x(low.__x | unsigned(high.__x) << 2 * Format::kBits) {}
  KB_NARROW NarrowFour(float4 v) : NarrowFour(make_float2(v.x, v.y), make_float2(v.z, v.w)) {}

  KB_NARROW operator float4() const {
    Two low, high;
    low.__x = static_cast<typename Format::Two>(__x);
    high.__x = static_cast<typename Format::Two>(__x >> 2 * Format::kBits);
    const float2 first = low, second = high;
    return make_float4(first.x, first.y, second.x, second.y);
  }
};

}  // namespace kernelbench
