// The atomics that HIP has and CUDA lacks. As templates, they yield to a source's own.
#pragma once

#include <type_traits>

#define atomicAddNoRet atomicAdd
#define safeAtomicAdd atomicAdd
#define safeAtomicMax atomicMax
#define safeAtomicMin atomicMin
#define unsafeAtomicAdd atomicAdd
#define unsafeAtomicMax atomicMax
#define unsafeAtomicMin atomicMin

namespace kernelbench {

template <class T, class... Types>
concept OneOf = (std::is_same_v<T, Types> || ...);

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;

template <class To, class From>
__device__ __forceinline__ To with_same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

// Gives the old value. Bits are compared, as a NaN equals nothing.
template <class T, class Change>
__device__ __forceinline__ T change_atomically(T* address, Change change) {
  auto* const word = reinterpret_cast<BitsOf<T>*>(address);
  BitsOf<T> seen = *static_cast<volatile BitsOf<T>*>(word), assumed;
  do {
    assumed = seen;
    const auto changed = with_same_bits<BitsOf<T>>(T(change(with_same_bits<T>(assumed))));
    seen = changed == assumed ? assumed : atomicCAS(word, assumed, changed);
  } while (seen != assumed);
  return with_same_bits<T>(seen);
}

}  // namespace kernelbench

// `result` is written in terms of `address` and `value`. The types follow it.
#define KB_ATOMIC(name, result, ...)                                             \
  template <kernelbench::OneOf<__VA_ARGS__> T>                                   \
  __device__ __forceinline__ T name(T* address, std::type_identity_t<T> value) { \
    return result;                                                               \
  }
#define KB_CHANGING(changed) kernelbench::change_atomically(address, [=](T old) { return changed; })
#define KB_AS_BITS(name)                                                              \
  kernelbench::with_same_bits<T>(name(reinterpret_cast<unsigned long long*>(address), \
                                      kernelbench::with_same_bits<unsigned long long>(value)))

KB_ATOMIC(atomicAdd, KB_AS_BITS(atomicAdd), unsigned long)
KB_ATOMIC(atomicAnd, KB_AS_BITS(atomicAnd), unsigned long)
KB_ATOMIC(atomicOr, KB_AS_BITS(atomicOr), unsigned long)
KB_ATOMIC(atomicXor, KB_AS_BITS(atomicXor), unsigned long)
KB_ATOMIC(atomicExch, KB_AS_BITS(atomicExch), unsigned long, double)
KB_ATOMIC(atomicSub, atomicAdd(address, -value), float, double, unsigned long, unsigned long long)
// As with fmax and fmin, a NaN loses.
KB_ATOMIC(atomicMax, KB_CHANGING(old < value || old != old ? value : old), float, double,
          unsigned long)
KB_ATOMIC(atomicMin, KB_CHANGING(old > value || old != old ? value : old), float, double,
          unsigned long)
#undef KB_ATOMIC
#undef KB_CHANGING
#undef KB_AS_BITS

template <kernelbench::OneOf<float, double, unsigned long> T>
__device__ __forceinline__ T atomicCAS(T* address, std::type_identity_t<T> expected,
                                       std::type_identity_t<T> value) {
  using kernelbench::with_same_bits;
  using Bits = kernelbench::BitsOf<T>;
  auto* const word = reinterpret_cast<Bits*>(address);
  return with_same_bits<T>(
      atomicCAS(word, with_same_bits<Bits>(expected), with_same_bits<Bits>(value)));
}
