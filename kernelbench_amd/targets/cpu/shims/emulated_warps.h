// torch's ATen/cuda/DeviceUtils.cuh. The CPU wheel has only the form of it that needs CUDA's
// headers.
#pragma once

#include <hip/hip_runtime.h>

#include <type_traits>

// On ROCm, torch ignores the masks.
inline __device__ unsigned ACTIVE_MASK() { return 0xffffffff; }
inline __device__ void WARP_SYNC(unsigned = 0) {}
inline __device__ unsigned long long WARP_BALLOT(int predicate) { return __ballot(predicate); }

// torch's 16-bit types convert to several that HIP shuffles. A float holds them exactly.
#define KB_DEFINE_SHUFFLE(name, shuffle)                                               \
  template <class T>                                                                   \
  __device__ T name(T value, int where, int width = warpSize, unsigned = 0) {          \
    return shuffle(std::conditional_t<sizeof(T) == 2, float, T>(value), where, width); \
  }
KB_DEFINE_SHUFFLE(WARP_SHFL, __shfl)
KB_DEFINE_SHUFFLE(WARP_SHFL_XOR, __shfl_xor)
KB_DEFINE_SHUFFLE(WARP_SHFL_UP, __shfl_up)
KB_DEFINE_SHUFFLE(WARP_SHFL_DOWN, __shfl_down)
#undef KB_DEFINE_SHUFFLE

template <class T>
__device__ T doLdg(const T* address) {
  return *address;
}
