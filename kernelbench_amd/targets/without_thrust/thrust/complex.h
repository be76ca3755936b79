// For a ROCm that has no rocThrust, such as the core wheel alone. torch's headers name
// thrust::complex wherever a GPU compiler reads them, and this is enough for them to compile.
#pragma once

#include <hip/hip_runtime.h>

namespace thrust {

template <class T>
class complex {
 public:
  __host__ __device__ complex(T real = T(), T imag = T()) : real_(real), imag_(imag) {}
  __host__ __device__ T real() const { return real_; }
  __host__ __device__ T imag() const { return imag_; }

 private:
  T real_, imag_;
};

#define KB_DECLARE(name) \
  template <class T>     \
  __host__ __device__ complex<T> name(const complex<T>&);
KB_DECLARE(exp)
KB_DECLARE(log)
KB_DECLARE(log10)
KB_DECLARE(sqrt)
KB_DECLARE(sin)
KB_DECLARE(cos)
KB_DECLARE(tan)
KB_DECLARE(asin)
KB_DECLARE(acos)
KB_DECLARE(atan)
KB_DECLARE(sinh)
KB_DECLARE(cosh)
KB_DECLARE(tanh)
KB_DECLARE(asinh)
KB_DECLARE(acosh)
KB_DECLARE(atanh)
#undef KB_DECLARE

template <class T>
__host__ __device__ T abs(const complex<T>&);
template <class T>
__host__ __device__ complex<T> polar(const T&, const T&);
template <class Base, class Exponent>
__host__ __device__ Base pow(const Base&, const Exponent&);

}  // namespace thrust
