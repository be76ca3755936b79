// torch's context headers bring in hipBLAS and hipBLASLt, and have a handle for each.
#pragma once

#include "emulated_streams.h"

// Their headers take seconds to compile, so only a source that names them gets them.
#if defined(KB_NAMES_BLAS) && __has_include(<hipblas/hipblas.h>)
#include <hipblas/hipblas.h>
#include <hipblaslt/hipblaslt.h>

namespace at::cuda {

inline hipblasHandle_t getCurrentCUDABlasHandle(bool /*setup*/ = true) {
  static thread_local hipblasHandle_t handle;
  if (!handle) hipblasCreate(&handle);
  hipblasSetStream(handle, c10::cuda::getCurrentCUDAStream());
  return handle;
}

inline hipblasLtHandle_t getCurrentCUDABlasLtHandle() {
  static thread_local hipblasLtHandle_t handle;
  if (!handle) hipblasLtCreate(&handle);
  return handle;
}

}  // namespace at::cuda

#define TORCH_CUDABLAS_CHECK(expression)                         \
  do {                                                           \
    const hipblasStatus_t kb_status = (expression);              \
    TORCH_CHECK(kb_status == HIPBLAS_STATUS_SUCCESS,             \
                "HIP error: ", hipblasStatusToString(kb_status), \
                " when calling `" #expression "`");              \
  } while (0)
#endif
