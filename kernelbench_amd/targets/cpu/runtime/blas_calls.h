// rocBLAS's GEMM and GEMV in one general form, on which hipBLAS stands too.
#pragma once

#include "blas.h"

#pragma GCC visibility push(default)
#include <hipblas/hipblas.h>
#include <rocblas/rocblas.h>
#pragma GCC visibility pop

// A handle of hipBLAS's is one of these too, and sources do cast one to the other.
struct _rocblas_handle {
  hipStream_t stream = nullptr;
  rocblas_pointer_mode pointer_mode = rocblas_pointer_mode_host;
  rocblas_math_mode math_mode = rocblas_default_math;
  rocblas_atomics_mode atomics_mode = rocblas_atomics_not_allowed;
};

namespace kernelbench {

// A matrix or a vector, as a call gives it.
struct Operand {
  const void* address;
  hipDataType type;
  int64_t leading;  // For a vector, the stride of its elements.
  int64_t batch_stride;
};

struct BlasCall {
  const char* function;
  void* handle;
  int transpose_a, transpose_b;
  int64_t m, n, k;
  const void *alpha, *beta;
  Operand a, b, c, d;
  hipDataType compute_type;
  int64_t batch_count;
  bool are_listed;
};

rocblas_status gemm(const BlasCall& call);
// `a` is m by n, and `b` and `c` are the vectors.
rocblas_status gemv(const BlasCall& call);
// With the argument at fault, if one of those two has just refused a leading dimension.
void note_refusal(const BlasCall& call, const char* status);

}  // namespace kernelbench

// Each function comes in three forms: for one product, for a batch at fixed strides, and for a
// batch that arrays of addresses give. These say what each form adds.
#define KB_POINTER_ONE(T) T*
#define KB_POINTER_STRIDED(T) T*
#define KB_POINTER_LISTED(T) T* const*
#define KB_STRIDE_ONE(declaration)
#define KB_STRIDE_STRIDED(declaration) , declaration
#define KB_STRIDE_LISTED(declaration)
#define KB_COUNT_ONE(declaration)
#define KB_COUNT_STRIDED(declaration) , declaration
#define KB_COUNT_LISTED(declaration) , declaration
#define KB_BATCH_ONE 1, false
#define KB_BATCH_STRIDED count, false
#define KB_BATCH_LISTED count, true
#define KB_OPERAND(form, x, type) {x, type, ld##x KB_STRIDE_##form(stride_##x)}

// `Library` has the library's types, and `answer` to give its status.
#define KB_DEFINE_GEMM(name, Library, form, Int, Stride, T, type)                               \
  Library::Status name(Library::Handle handle, Library::Operation transpose_a,                  \
                       Library::Operation transpose_b, Int m, Int n, Int k, const T* alpha,     \
                       KB_POINTER_##form(const T) a, Int lda KB_STRIDE_##form(Stride stride_a), \
                       KB_POINTER_##form(const T) b, Int ldb KB_STRIDE_##form(Stride stride_b), \
                       const T* beta, KB_POINTER_##form(T) c,                                   \
                       Int ldc KB_STRIDE_##form(Stride stride_c) KB_COUNT_##form(Int count)) {  \
    return Library::answer(                                                                     \
        gemm, {#name, handle, transpose_a, transpose_b, m, n, k, alpha, beta,                   \
               KB_OPERAND(form, a, type), KB_OPERAND(form, b, type), KB_OPERAND(form, c, type), \
               KB_OPERAND(form, c, type), type, KB_BATCH_##form});                              \
  }

#define KB_DEFINE_GEMV(name, Library, form, Int, T, type)                                        \
  Library::Status name(Library::Handle handle, Library::Operation transpose, Int m, Int n,       \
                       const T* alpha, KB_POINTER_##form(const T) a,                             \
                       Int lda KB_STRIDE_##form(int64_t stride_a), KB_POINTER_##form(const T) b, \
                       Int ldb KB_STRIDE_##form(int64_t stride_b), const T* beta,                \
                       KB_POINTER_##form(T) c,                                                   \
                       Int ldc KB_STRIDE_##form(int64_t stride_c) KB_COUNT_##form(Int count)) {  \
    return Library::answer(                                                                      \
        gemv, {#name, handle, transpose, rocblas_operation_none, m, n, 0, alpha, beta,           \
               KB_OPERAND(form, a, type), KB_OPERAND(form, b, type), KB_OPERAND(form, c, type),  \
               KB_OPERAND(form, c, type), type, KB_BATCH_##form});                               \
  }
