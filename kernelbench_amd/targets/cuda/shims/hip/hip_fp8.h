// HIP's fp8 under nvcc. The OCP kind uses the card's own conversions.
#pragma once

#include <cuda_fp8.h>
#include <narrow_floats.h>

#define HIP_FP8_TYPE_OCP 1
#define HIP_FP8_TYPE_FNUZ 1

using __hip_fp8_storage_t = unsigned char;
using __hip_fp8x2_storage_t = unsigned short;
using __hip_fp8x4_storage_t = unsigned;

enum __hip_fp8_interpretation_t { __HIP_E4M3, __HIP_E5M2, __HIP_E4M3_FNUZ, __HIP_E5M2_FNUZ };
enum __hip_saturation_t { __HIP_NOSAT, __HIP_SATFINITE };

namespace kernelbench {

// FNUZ has no infinity and no negative zero. That one's code is its NaN.
constexpr unsigned kFnuzNan = 0x80, kLargestFnuz = 0x7F;

template <class T>
KB_NARROW unsigned fp8_code(T value, __hip_saturation_t saturation,
                            __hip_fp8_interpretation_t kind) {
  if (kind == __HIP_E4M3 || kind == __HIP_E5M2) {
    const auto format = kind == __HIP_E4M3 ? __NV_E4M3 : __NV_E5M2;
    const auto limit = saturation == __HIP_SATFINITE ? __NV_SATFINITE : __NV_NOSAT;
    if (std::is_same_v<T, double>) return __nv_cvt_double_to_fp8(value, limit, format);
    return __nv_cvt_float_to_fp8(value, limit, format);
  }
  if (!(fabs(double(value)) < INFINITY)) return kFnuzNan;
  unsigned code =
      kind == __HIP_E4M3_FNUZ ? magnitude_code(value, 3, 8) : magnitude_code(value, 2, 16);
  if (code > kLargestFnuz && saturation == __HIP_NOSAT) return kFnuzNan;
  if (code > kLargestFnuz) code = kLargestFnuz;
  return code && value < 0 ? code | 0x80 : code;
}

KB_NARROW float fp8_value(unsigned code, __hip_fp8_interpretation_t kind) {
  if (kind == __HIP_E4M3 || kind == __HIP_E5M2) {
    return __half2float(__nv_cvt_fp8_to_halfraw(code, kind == __HIP_E4M3 ? __NV_E4M3 : __NV_E5M2));
  }
  if (code == kFnuzNan) return NAN;
  const unsigned bits = code & kLargestFnuz;
  const float size = kind == __HIP_E4M3_FNUZ ? magnitude_of(bits, 3, 8) : magnitude_of(bits, 2, 16);
  return code == bits ? size : -size;
}

template <__hip_fp8_interpretation_t kKind>
struct Fp8 {
  static constexpr int kBits = 8;
  using Two = __hip_fp8x2_storage_t;
  using Four = __hip_fp8x4_storage_t;

  template <class T>
  static KB_NARROW unsigned encode(T value) {
    return fp8_code(value, __HIP_SATFINITE, kKind);
  }
  static KB_NARROW float decode(unsigned code) { return fp8_value(code, kKind); }
};

}  // namespace kernelbench

#define KB_FP8_TYPES(name, kind)                                             \
  using __hip_fp8_##name = kernelbench::Narrow<kernelbench::Fp8<kind>>;      \
  using __hip_fp8x2_##name = kernelbench::NarrowTwo<kernelbench::Fp8<kind>>; \
  using __hip_fp8x4_##name = kernelbench::NarrowFour<kernelbench::Fp8<kind>>;
KB_FP8_TYPES(e4m3, __HIP_E4M3)
KB_FP8_TYPES(e5m2, __HIP_E5M2)
KB_FP8_TYPES(e4m3_fnuz, __HIP_E4M3_FNUZ)
KB_FP8_TYPES(e5m2_fnuz, __HIP_E5M2_FNUZ)
#undef KB_FP8_TYPES

#define KB_TO_FP8(name, Raw, Raw2, One, Two, Number)                                            \
  KB_NARROW __hip_fp8_storage_t __hip_cvt_##name##_to_fp8(Raw x, __hip_saturation_t saturation, \
                                                          __hip_fp8_interpretation_t kind) {    \
    return kernelbench::fp8_code(Number(One(x)), saturation, kind);                             \
  }                                                                                             \
  KB_NARROW __hip_fp8x2_storage_t __hip_cvt_##name##2_to_fp8x2(                                 \
      Raw2 x, __hip_saturation_t saturation, __hip_fp8_interpretation_t kind) {                 \
    return kernelbench::fp8_code(Number(Two(x).x), saturation, kind) |                          \
           kernelbench::fp8_code(Number(Two(x).y), saturation, kind) << 8;                      \
  }
KB_TO_FP8(float, float, float2, float, float2, float)
KB_TO_FP8(double, double, double2, double, double2, double)
KB_TO_FP8(halfraw, __half_raw, __half2_raw, __half, __half2, float)
KB_TO_FP8(bfloat16raw, __nv_bfloat16_raw, __nv_bfloat162_raw, __nv_bfloat16, __nv_bfloat162, float)
#undef KB_TO_FP8

KB_NARROW __half_raw __hip_cvt_fp8_to_halfraw(__hip_fp8_storage_t x,
                                              __hip_fp8_interpretation_t kind) {
  return __float2half(kernelbench::fp8_value(x, kind));
}

KB_NARROW __half2_raw __hip_cvt_fp8x2_to_halfraw2(__hip_fp8x2_storage_t x,
                                                  __hip_fp8_interpretation_t kind) {
  return __floats2half2_rn(kernelbench::fp8_value(x & 0xFF, kind),
                           kernelbench::fp8_value(x >> 8, kind));
}
