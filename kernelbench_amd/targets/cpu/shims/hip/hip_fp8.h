// Adds gfx950's OCP formats to HIP 6.2's header, which has only gfx942's FNUZ ones.
#pragma once

#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#include_next <hip/hip_fp8.h>
// torch's conversions give the same bits.
#include <c10/util/Float8_e4m3fn.h>
#include <c10/util/Float8_e5m2.h>

enum __hip_fp8_ocp_interpretation_t { __HIP_E4M3, __HIP_E5M2 };

__host__ __device__ inline __hip_fp8_storage_t __hip_cvt_float_to_fp8(
    float value, __hip_saturation_t saturation, __hip_fp8_ocp_interpretation_t format) {
  const float largest = format == __HIP_E4M3 ? 448 : 57344;
  // E4M3 has no infinity, and this is the last number that rounds to its largest.
  const float last_finite = saturation == __HIP_SATFINITE ? __FLT_MAX__ : 464;
  if (format == __HIP_E4M3 && __builtin_fabsf(value) > last_finite) return value < 0 ? 0xFF : 0x7F;
  if (saturation == __HIP_SATFINITE && __builtin_isfinite(value)) {
    value = __builtin_fminf(__builtin_fmaxf(value, -largest), largest);
  }
  return format == __HIP_E4M3 ? c10::Float8_e4m3fn(value).x : c10::Float8_e5m2(value).x;
}

__host__ __device__ inline __hip_fp8x2_storage_t __hip_cvt_float2_to_fp8x2(
    float2 pair, __hip_saturation_t saturation, __hip_fp8_ocp_interpretation_t format) {
  return __hip_cvt_float_to_fp8(pair.x, saturation, format) |
         __hip_cvt_float_to_fp8(pair.y, saturation, format) << 8;
}

namespace kernelbench {

__host__ __device__ inline float from_ocp_fp8(unsigned char bits,
                                              __hip_fp8_ocp_interpretation_t format) {
  if (format == __HIP_E4M3) return c10::Float8_e4m3fn(bits, c10::Float8_e4m3fn::from_bits());
  return c10::Float8_e5m2(bits, c10::Float8_e5m2::from_bits());
}

template <__hip_fp8_ocp_interpretation_t kFormat>
struct __hip_fp8_ocp {
  __hip_fp8_storage_t __x;
  static constexpr __hip_saturation_t __default_saturation = __HIP_SATFINITE;
  static constexpr __hip_fp8_ocp_interpretation_t __default_interpret = kFormat;

  __hip_fp8_ocp() = default;
  __host__ __device__ __hip_fp8_ocp(float value)
      : __x(__hip_cvt_float_to_fp8(value, __HIP_SATFINITE, kFormat)) {}
  __host__ __device__ explicit __hip_fp8_ocp(__half value) : __hip_fp8_ocp(__half2float(value)) {}
  __host__ __device__ operator float() const { return from_ocp_fp8(__x, kFormat); }
};

template <__hip_fp8_ocp_interpretation_t kFormat>
struct __hip_fp8x2_ocp {
  __hip_fp8x2_storage_t __x;

  __hip_fp8x2_ocp() = default;
  __host__ __device__ __hip_fp8x2_ocp(float2 pair)
      : __x(__hip_cvt_float2_to_fp8x2(pair, __HIP_SATFINITE, kFormat)) {}
  __host__ __device__ operator float2() const {
    return float2(from_ocp_fp8(__x, kFormat), from_ocp_fp8(__x >> 8, kFormat));
  }
};

template <__hip_fp8_ocp_interpretation_t kFormat>
struct __hip_fp8x4_ocp {
  __hip_fp8x4_storage_t __x;

  __hip_fp8x4_ocp() = default;
  __host__ __device__ __hip_fp8x4_ocp(float4 four)
      : __x(__hip_fp8x2_ocp<kFormat>(float2(four.x, four.y)).__x |
            unsigned{__hip_fp8x2_ocp<kFormat>(float2(four.z, four.w)).__x} << 16) {}
  __host__ __device__ operator float4() const {
    return float4(from_ocp_fp8(__x, kFormat), from_ocp_fp8(__x >> 8, kFormat),
                  from_ocp_fp8(__x >> 16, kFormat), from_ocp_fp8(__x >> 24, kFormat));
  }
};

}  // namespace kernelbench

__host__ __device__ inline __half_raw __hip_cvt_fp8_to_halfraw(
    __hip_fp8_storage_t bits, __hip_fp8_ocp_interpretation_t format) {
  return __half_raw{_Float16(kernelbench::from_ocp_fp8(bits, format))};
}

using __hip_fp8_e4m3 = kernelbench::__hip_fp8_ocp<__HIP_E4M3>;
using __hip_fp8_e5m2 = kernelbench::__hip_fp8_ocp<__HIP_E5M2>;
using __hip_fp8x2_e4m3 = kernelbench::__hip_fp8x2_ocp<__HIP_E4M3>;
using __hip_fp8x2_e5m2 = kernelbench::__hip_fp8x2_ocp<__HIP_E5M2>;
using __hip_fp8x4_e4m3 = kernelbench::__hip_fp8x4_ocp<__HIP_E4M3>;
using __hip_fp8x4_e5m2 = kernelbench::__hip_fp8x4_ocp<__HIP_E5M2>;
