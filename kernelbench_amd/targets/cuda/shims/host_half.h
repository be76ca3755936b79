// What g++ needs to compile the host code of a source whose kernels nvcc compiles apart.
//
// There, `__global__ void k(float*) {...}` has become `Kernel k(float*);`, and `k<<<1, 64>>>(x)`
// has become `launch_of<k>(1, 64)(x)`. registration.h gives `k` its address.
#pragma once

#include <hip_on_cuda.h>

// nvcc includes these, and they put the overloads for float in the global namespace.
#include <math.h>
#include <stdlib.h>

#include <type_traits>

namespace kernelbench {

// It is never defined, so that to call a kernel is an error, as it is to launch anything else.
struct Kernel;

template <class... Parameters>
struct Launch {
  static_assert(!(std::is_reference_v<Parameters> || ...), "needs nvcc's own launch");

  Kernel (*kernel)(Parameters...);
  dim3 grid, block;
  size_t lds_bytes;
  cudaStream_t stream;

  void operator()(Parameters... arguments) const {
    void* addresses[] = {__builtin_addressof(arguments)..., nullptr};
    cudaLaunchKernel(reinterpret_cast<const void*>(kernel), grid, block, addresses, lds_bytes,
                     stream);
  }
};

template <class... Parameters>
Launch<Parameters...> launch_type(Kernel (*)(Parameters...));

// `used` keeps the kernel's name in the object even if the launch is dead code, since nvcc would
// instantiate that kernel too.
template <auto kernel>
[[gnu::used]] auto launch_of(dim3 grid, dim3 block, size_t lds_bytes = 0, cudaStream_t stream = 0) {
  return decltype(launch_type(kernel)){kernel, grid, block, lds_bytes, stream};
}

}  // namespace kernelbench

#undef KB_LAUNCH
#define KB_LAUNCH(kernel, grid, block, lds_bytes, stream, ...) \
  ::kernelbench::launch_of<kernel>((grid), (block), (lds_bytes), (stream))(__VA_ARGS__)

#undef __launch_bounds__
#define __launch_bounds__(...)

// The overloads of min and max that nvcc gives to host code.
#define KB_MIN_AND_MAX(Result, A, B, lesser, greater)         \
  static inline Result min(A a, B b) { return lesser(a, b); } \
  static inline Result max(A a, B b) { return greater(a, b); }
#define KB_FOR_INTEGERS(Result, A, B) \
  KB_MIN_AND_MAX(Result, A, B, std::min<Result>, std::max<Result>)
#define KB_FOR_BOTH_SIGNS(T)                 \
  KB_FOR_INTEGERS(T, T, T)                   \
  KB_FOR_INTEGERS(unsigned T, unsigned T, T) \
  KB_FOR_INTEGERS(unsigned T, T, unsigned T) \
  KB_FOR_INTEGERS(unsigned T, unsigned T, unsigned T)
KB_FOR_BOTH_SIGNS(int)
KB_FOR_BOTH_SIGNS(long)
KB_FOR_BOTH_SIGNS(long long)
KB_MIN_AND_MAX(float, float, float, fminf, fmaxf)
KB_MIN_AND_MAX(double, float, double, fmin, fmax)
KB_MIN_AND_MAX(double, double, float, fmin, fmax)
KB_MIN_AND_MAX(double, double, double, fmin, fmax)
#undef KB_FOR_BOTH_SIGNS
#undef KB_FOR_INTEGERS
#undef KB_MIN_AND_MAX
