// Reads floats, and writes what each becomes in each narrow format.
#include <hip/hip_fp4.h>
#include <hip/hip_fp8.h>
#include <hip/hip_runtime.h>

template <class One, class Two, class Four>
__host__ __device__ float round_trip(float x) {
  One one = x;
  const __half half = one;
  const __nv_bfloat16 brain = static_cast<__nv_bfloat16>(one);
  const float2 pair = Two(make_float2(float(half), float(brain)));
  return float4(Four(make_float4(0, 0, pair.x, pair.y))).w + 0 * one;
}

#define KB_TRIP(name) round_trip<__hip_fp8_##name, __hip_fp8x2_##name, __hip_fp8x4_##name>(x)

__host__ __device__ void convert(float x, float* y) {
  y[0] = KB_TRIP(e4m3), y[1] = KB_TRIP(e5m2), y[2] = KB_TRIP(e4m3_fnuz), y[3] = KB_TRIP(e5m2_fnuz);
  y[4] = round_trip<__hip_fp4_e2m1, __hip_fp4x2_e2m1, __hip_fp4x4_e2m1>(x);
  y[5] = __hip_cvt_float_to_fp8(x, __HIP_NOSAT, __HIP_E4M3_FNUZ);
  y[6] = __hip_cvt_float2_to_fp4x2(make_float2(0, x), __HIP_E2M1, hipRoundNearest);
}

__global__ void kernel(float* y) { convert(*y, y); }

int main() {
  for (float x, y[7]; fread(&x, sizeof x, 1, stdin); fwrite(y, sizeof y, 1, stdout)) convert(x, y);
}
