// What HIP's device code has and CUDA's lacks.
#pragma once

#ifndef KB_WITHOUT_COOPERATIVE_GROUPS
#include <cooperative_groups.h>
#endif

#include <type_traits>

#include <hip_atomics_on_cuda.h>

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

namespace kernelbench {

template <class Mask>
__device__ __forceinline__ unsigned warp_mask(Mask mask) {
  static_assert(sizeof(Mask) == 8, "The mask must be a 64-bit integer, as ROCm 7 requires.");
  return static_cast<unsigned>(mask) & __activemask();
}

__device__ __forceinline__ unsigned long long active_lanes() { return __activemask(); }

// clang's builtins refuse a struct, and HIP's float4 is one.
template <class T>
constexpr bool kIsScalar = std::is_arithmetic_v<T> || std::is_pointer_v<T> || std::is_enum_v<T>;

template <class T>
  requires kIsScalar<T>
__device__ __forceinline__ T load(const T* address) {
  return *address;
}

template <class T, class Value>
  requires kIsScalar<T>
__device__ __forceinline__ void store(Value value, T* address) {
  *address = value;
}

template <class V>
constexpr int kLengthOf = 0;
template <>
constexpr int kLengthOf<float2> = 2;
template <>
constexpr int kLengthOf<float3> = 3;
template <>
constexpr int kLengthOf<float4> = 4;
template <>
constexpr int kLengthOf<double2> = 2;
template <>
constexpr int kLengthOf<int2> = 2;
template <>
constexpr int kLengthOf<int4> = 4;

// A scalar stands for a vector with that value in every component.
template <class T>
__host__ __device__ __forceinline__ auto component(const T& value, int index) {
  if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else {
    return (&value.x)[index];
  }
}

template <class A, class B>
concept VectorOperands = (kLengthOf<A> > 0 && (std::is_same_v<A, B> || std::is_arithmetic_v<B>)) ||
                         (std::is_arithmetic_v<A> && kLengthOf<B> > 0);

template <class A, class B>
concept IntAndWider = std::is_same_v<A, int> && std::is_integral_v<B> && (sizeof(B) > sizeof(A));

}  // namespace kernelbench

// HIP takes `min(1024, n)` as two ints, where CUDA cannot choose an overload for a 64-bit n. With
// the empty pack, these yield to a source's own templates.
#define KB_MIXED_EXTREME(name)                                                    \
  template <class A, class B, class... None>                                      \
    requires(kernelbench::IntAndWider<A, B> || kernelbench::IntAndWider<B, A>) && \
            (sizeof...(None) == 0)                                                \
  __host__ __device__ __forceinline__ int name(A a, B b, None...) {               \
    return name(static_cast<int>(a), static_cast<int>(b));                        \
  }
KB_MIXED_EXTREME(min)
KB_MIXED_EXTREME(max)
#undef KB_MIXED_EXTREME

// HIP's vector types have arithmetic. As templates, these yield to a source's own operators.
#define KB_VECTOR_OPERATOR(op)                                                       \
  template <class A, class B>                                                        \
    requires kernelbench::VectorOperands<A, B>                                       \
  __host__ __device__ __forceinline__ auto operator op(const A& a, const B& b) {     \
    std::conditional_t<std::is_arithmetic_v<A>, B, A> result;                        \
    for (int i = 0; i < kernelbench::kLengthOf<decltype(result)>; ++i) {             \
      (&result.x)[i] = kernelbench::component(a, i) op kernelbench::component(b, i); \
    }                                                                                \
    return result;                                                                   \
  }                                                                                  \
  template <class A, class B>                                                        \
    requires kernelbench::VectorOperands<A, B>                                       \
  __host__ __device__ __forceinline__ A& operator op## = (A & a, const B& b) {       \
    return a = a op b;                                                               \
  }
KB_VECTOR_OPERATOR(+)
KB_VECTOR_OPERATOR(-)
KB_VECTOR_OPERATOR(*)
KB_VECTOR_OPERATOR(/)
#undef KB_VECTOR_OPERATOR

#define __builtin_nontemporal_load kernelbench::load
#define __builtin_nontemporal_store kernelbench::store

#define __shfl_sync(mask, ...) __shfl_sync(kernelbench::warp_mask(mask), __VA_ARGS__)
#define __shfl_up_sync(mask, ...) __shfl_up_sync(kernelbench::warp_mask(mask), __VA_ARGS__)
#define __shfl_down_sync(mask, ...) __shfl_down_sync(kernelbench::warp_mask(mask), __VA_ARGS__)
#define __shfl_xor_sync(mask, ...) __shfl_xor_sync(kernelbench::warp_mask(mask), __VA_ARGS__)
#define __ballot_sync(mask, ...) __ballot_sync(kernelbench::warp_mask(mask), __VA_ARGS__)
#define __any_sync(mask, ...) __any_sync(kernelbench::warp_mask(mask), __VA_ARGS__)
#define __all_sync(mask, ...) __all_sync(kernelbench::warp_mask(mask), __VA_ARGS__)

#define __shfl(...) __shfl_sync(kernelbench::active_lanes(), __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(kernelbench::active_lanes(), __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(kernelbench::active_lanes(), __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(kernelbench::active_lanes(), __VA_ARGS__)
#define __ballot(...) __ballot_sync(kernelbench::active_lanes(), __VA_ARGS__)
#define __any(...) __any_sync(kernelbench::active_lanes(), __VA_ARGS__)
#define __all(...) __all_sync(kernelbench::active_lanes(), __VA_ARGS__)
