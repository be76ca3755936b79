// HIP's fp4 under nvcc, in plain arithmetic. Like AMD's, it always rounds to the nearest.
#pragma once

#include <hip/hip_fp8.h>

using __hip_fp4_storage_t = unsigned char;
using __hip_fp4x2_storage_t = unsigned char;
using __hip_fp4x4_storage_t = unsigned short;

enum __hip_fp4_interpretation_t { __HIP_E2M1 };

// hip_names.h has this name only if the toolkit's runtime mentions it.
#ifndef hipRoundMode
#define hipRoundMode cudaRoundMode
#define hipRoundNearest cudaRoundNearest
#define hipRoundZero cudaRoundZero
#define hipRoundPosInf cudaRoundPosInf
#define hipRoundMinInf cudaRoundMinInf
#endif

namespace kernelbench {

struct Fp4 {
  static constexpr int kBits = 4;
  using Two = __hip_fp4x2_storage_t;
  using Four = __hip_fp4x4_storage_t;

  static KB_NARROW unsigned encode(double value) {
    const unsigned code = magnitude_code(value, 1, 1);
    return (code < 7 ? code : 7) | (copysign(1.0, value) < 0 ? 8 : 0);
  }
  static KB_NARROW float decode(unsigned code) {
    const float size = magnitude_of(code & 7, 1, 1);
    return code & 8 ? -size : size;
  }
};

}  // namespace kernelbench

using __hip_fp4_e2m1 = kernelbench::Narrow<kernelbench::Fp4>;
using __hip_fp4x2_e2m1 = kernelbench::NarrowTwo<kernelbench::Fp4>;
using __hip_fp4x4_e2m1 = kernelbench::NarrowFour<kernelbench::Fp4>;

#define KB_TO_FP4(name, Raw, Raw2, One, Two)                                                       \
  KB_NARROW __hip_fp4_storage_t __hip_cvt_##name##_to_fp4(Raw x, __hip_fp4_interpretation_t,       \
                                                          hipRoundMode) {                          \
    return __hip_fp4_e2m1(One(x)).__x;                                                             \
  }                                                                                                \
  KB_NARROW __hip_fp4x2_storage_t __hip_cvt_##name##2_to_fp4x2(Raw2 x, __hip_fp4_interpretation_t, \
                                                               hipRoundMode) {                     \
    return __hip_fp4x2_e2m1(Two(x)).__x;                                                           \
  }
KB_TO_FP4(float, float, float2, float, float2)
KB_TO_FP4(double, double, double2, double, double2)
KB_TO_FP4(halfraw, __half_raw, __half2_raw, __half, __half2)
KB_TO_FP4(bfloat16raw, __nv_bfloat16_raw, __nv_bfloat162_raw, __nv_bfloat16, __nv_bfloat162)
#undef KB_TO_FP4

KB_NARROW __half_raw __hip_cvt_fp4_to_halfraw(__hip_fp4_storage_t x, __hip_fp4_interpretation_t) {
  return __float2half(kernelbench::Fp4::decode(x));
}

KB_NARROW __half2_raw __hip_cvt_fp4x2_to_halfraw2(__hip_fp4x2_storage_t x,
                                                  __hip_fp4_interpretation_t) {
  return __floats2half2_rn(kernelbench::Fp4::decode(x), kernelbench::Fp4::decode(x >> 4));
}
