// Adds ROCm 7's shuffles and atomics for bfloat16 to HIP 6.2's header. They are templates, so that
// they give way to a source's own functions of the same names.
#pragma once

#include <hip/hip_runtime.h>
#include_next <hip/hip_bf16.h>

namespace kernelbench {

template <class T>
constexpr bool kIsBf16 = __is_same(T, __hip_bfloat16) || __is_same(T, __hip_bfloat162);

}  // namespace kernelbench

#define KB_DEFINE_SHUFFLE(name)                                                      \
  template <class T, class Lane, std::enable_if_t<kernelbench::kIsBf16<T>, int> = 0> \
  __device__ T name(T value, Lane where, int width = warpSize) {                     \
    int bits = 0;                                                                    \
    __builtin_memcpy(&bits, &value, sizeof value);                                   \
    bits = name(bits, where, width);                                                 \
    __builtin_memcpy(&value, &bits, sizeof value);                                   \
    return value;                                                                    \
  }
KB_DEFINE_SHUFFLE(__shfl)
KB_DEFINE_SHUFFLE(__shfl_xor)
KB_DEFINE_SHUFFLE(__shfl_up)
KB_DEFINE_SHUFFLE(__shfl_down)
#undef KB_DEFINE_SHUFFLE

template <class T, std::enable_if_t<kernelbench::kIsBf16<T>, int> = 0>
__device__ T unsafeAtomicAdd(T* address, std::common_type_t<T> value) {
  using Bits = std::conditional_t<sizeof(T) == 2, unsigned short, unsigned>;
  Bits* word = reinterpret_cast<Bits*>(address);
  Bits old_bits = *word, new_bits;
  T old;
  do {
    __builtin_memcpy(&old, &old_bits, sizeof old);
    const T sum = old + value;
    __builtin_memcpy(&new_bits, &sum, sizeof sum);
  } while (!__atomic_compare_exchange_n(word, &old_bits, new_bits, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED));
  return old;
}
