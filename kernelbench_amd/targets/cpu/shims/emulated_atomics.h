// torch's ATen/cuda/Atomic.cuh. The CPU wheel has only the form of it that needs CUDA's headers.
#pragma once

#include <ATen/NumericUtils.h>
#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>
#include <hip/hip_runtime.h>

#include <type_traits>

namespace kernelbench {

template <class T, class Update>
__device__ T update_atomically(T* address, Update update) {
  T old = *address, updated;
  do {
    updated = update(old);
  } while (!__atomic_compare_exchange(address, &old, &updated, false, __ATOMIC_RELAXED,
                                      __ATOMIC_RELAXED));
  return old;
}

}  // namespace kernelbench

template <class T>
__device__ T gpuAtomicAdd(T* address, std::type_identity_t<T> value) {
  if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, int>) {
    return atomicAdd(address, value);
  } else {
    return kernelbench::update_atomically(address, [=](T old) -> T { return old + value; });
  }
}

template <class T>
__device__ void gpuAtomicAddNoReturn(T* address, std::type_identity_t<T> value) {
  gpuAtomicAdd(address, value);
}

template <class T>
__device__ T gpuAtomicMul(T* address, std::type_identity_t<T> value) {
  return kernelbench::update_atomically(address, [=](T old) -> T { return old * value; });
}

template <class T>
__device__ T gpuAtomicMax(T* address, std::type_identity_t<T> value) {
  return kernelbench::update_atomically(
      address, [=](T old) { return at::_isnan(value) || old < value ? value : old; });
}

template <class T>
__device__ T gpuAtomicMin(T* address, std::type_identity_t<T> value) {
  return kernelbench::update_atomically(
      address, [=](T old) { return at::_isnan(value) || value < old ? value : old; });
}

#define KB_DEFINE_ATOMIC_ADD(T) \
  inline __device__ T atomicAdd(T* address, T value) { return gpuAtomicAdd(address, value); }
KB_DEFINE_ATOMIC_ADD(at::Half)
KB_DEFINE_ATOMIC_ADD(at::BFloat16)
KB_DEFINE_ATOMIC_ADD(bool)
KB_DEFINE_ATOMIC_ADD(uint8_t)
KB_DEFINE_ATOMIC_ADD(int8_t)
KB_DEFINE_ATOMIC_ADD(int16_t)
KB_DEFINE_ATOMIC_ADD(int64_t)
#undef KB_DEFINE_ATOMIC_ADD
