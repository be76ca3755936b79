// hipBLAS's handles, GEMMs and GEMVs. As on a card, it only passes them on to rocBLAS.
#include "blas.h"
#if KB_HAS_BLAS
#include "blas_calls.h"

using namespace kernelbench;

namespace {

hipblasStatus_t converted(rocblas_status status) {
  switch (status) {
    case rocblas_status_success:
      return HIPBLAS_STATUS_SUCCESS;
    case rocblas_status_invalid_handle:
      return HIPBLAS_STATUS_NOT_INITIALIZED;
    case rocblas_status_not_implemented:
      return HIPBLAS_STATUS_NOT_SUPPORTED;
    case rocblas_status_internal_error:
      return HIPBLAS_STATUS_INTERNAL_ERROR;
    default:
      return HIPBLAS_STATUS_INVALID_VALUE;
  }
}

struct Hipblas {
  using Status = hipblasStatus_t;
  using Handle = hipblasHandle_t;
  using Operation = hipblasOperation_t;
  static Status answer(rocblas_status (*function)(const BlasCall&), const BlasCall& call) {
    for (int operation : {call.transpose_a, call.transpose_b}) {
      if (operation < HIPBLAS_OP_N || operation > HIPBLAS_OP_C) return HIPBLAS_STATUS_INVALID_ENUM;
    }
    const Status status = converted(function(call));
    if (status) note_refusal(call, hipblasStatusToString(status));
    return status;
  }
};

// hipblasGemmEx's documentation lists no other.
hipDataType type_of(hipblasComputeType_t compute) {
  if (compute == HIPBLAS_COMPUTE_16F) return HIP_R_16F;
  if (compute == HIPBLAS_COMPUTE_32F) return HIP_R_32F;
  if (compute == HIPBLAS_COMPUTE_64F) return HIP_R_64F;
  return compute == HIPBLAS_COMPUTE_32I ? HIP_R_32I : HIP_R_8U;
}

rocblas_handle inner(hipblasHandle_t handle) { return static_cast<rocblas_handle>(handle); }

}  // namespace

hipblasStatus_t hipblasCreate(hipblasHandle_t* handle) {
  if (!handle) return HIPBLAS_STATUS_HANDLE_IS_NULLPTR;
  *handle = new _rocblas_handle;
  return HIPBLAS_STATUS_SUCCESS;
}

hipblasStatus_t hipblasDestroy(hipblasHandle_t handle) {
  return converted(rocblas_destroy_handle(inner(handle)));
}

hipblasStatus_t hipblasSetWorkspace(hipblasHandle_t handle, void* workspace, size_t bytes) {
  return converted(rocblas_set_workspace(inner(handle), workspace, bytes));
}

// The values that both libraries have are the same numbers.
#define KB_DEFINE_SETTING(Name, Type, name, Inner, is_served)                                  \
  hipblasStatus_t hipblasSet##Name(hipblasHandle_t handle, Type value) {                       \
    if (!(is_served)) return HIPBLAS_STATUS_NOT_SUPPORTED;                                     \
    return converted(rocblas_set_##name(inner(handle), Inner(value)));                         \
  }                                                                                            \
  hipblasStatus_t hipblasGet##Name(hipblasHandle_t handle, Type* value) {                      \
    Inner found{};                                                                             \
    const rocblas_status status = rocblas_get_##name(inner(handle), value ? &found : nullptr); \
    if (!status) *value = Type(found);                                                         \
    return converted(status);                                                                  \
  }

KB_DEFINE_SETTING(Stream, hipStream_t, stream, hipStream_t, true)
KB_DEFINE_SETTING(PointerMode, hipblasPointerMode_t, pointer_mode, rocblas_pointer_mode, true)
KB_DEFINE_SETTING(AtomicsMode, hipblasAtomicsMode_t, atomics_mode, rocblas_atomics_mode, true)
KB_DEFINE_SETTING(MathMode, hipblasMath_t, math_mode, rocblas_math_mode,
                  value <= HIPBLAS_XF32_XDL_MATH)

const char* hipblasStatusToString(hipblasStatus_t status) {
  constexpr const char* kNames[] = {
      "HIPBLAS_STATUS_SUCCESS",        "HIPBLAS_STATUS_NOT_INITIALIZED",
      "HIPBLAS_STATUS_ALLOC_FAILED",   "HIPBLAS_STATUS_INVALID_VALUE",
      "HIPBLAS_STATUS_MAPPING_ERROR",  "HIPBLAS_STATUS_EXECUTION_FAILED",
      "HIPBLAS_STATUS_INTERNAL_ERROR", "HIPBLAS_STATUS_NOT_SUPPORTED",
      "HIPBLAS_STATUS_ARCH_MISMATCH",  "HIPBLAS_STATUS_HANDLE_IS_NULLPTR",
      "HIPBLAS_STATUS_INVALID_ENUM",
  };
  return size_t(status) < std::size(kNames) ? kNames[status] : "HIPBLAS_STATUS_UNKNOWN";
}

#define KB_DEFINE_GEMM_EX(name, form, Int, Input, Output, ...)                                   \
  hipblasStatus_t name(hipblasHandle_t handle, hipblasOperation_t transpose_a,                   \
                       hipblasOperation_t transpose_b, Int m, Int n, Int k, const void* alpha,   \
                       Input a, hipDataType a_type, Int lda KB_STRIDE_##form(int64_t stride_a),  \
                       Input b, hipDataType b_type, Int ldb KB_STRIDE_##form(int64_t stride_b),  \
                       const void* beta, Output c, hipDataType c_type,                           \
                       Int ldc KB_STRIDE_##form(int64_t stride_c) KB_COUNT_##form(Int count),    \
                       hipblasComputeType_t compute_type, __VA_ARGS__) {                         \
    return Hipblas::answer(gemm, {#name, handle, transpose_a, transpose_b, m, n, k, alpha, beta, \
                                  KB_OPERAND(form, a, a_type), KB_OPERAND(form, b, b_type),      \
                                  KB_OPERAND(form, c, c_type), KB_OPERAND(form, c, c_type),      \
                                  type_of(compute_type), KB_BATCH_##form});                      \
  }

#define KB_DEFINE_FORM(form, Batched, width, Int, Input, Output)                                  \
  KB_DEFINE_GEMM(hipblasHgemm##Batched##width, Hipblas, form, Int, long long, hipblasHalf,        \
                 HIP_R_16F)                                                                       \
  KB_DEFINE_GEMM(hipblasSgemm##Batched##width, Hipblas, form, Int, long long, float, HIP_R_32F)   \
  KB_DEFINE_GEMM(hipblasDgemm##Batched##width, Hipblas, form, Int, long long, double, HIP_R_64F)  \
  KB_DEFINE_GEMV(hipblasSgemv##Batched##width, Hipblas, form, Int, float, HIP_R_32F)              \
  KB_DEFINE_GEMV(hipblasDgemv##Batched##width, Hipblas, form, Int, double, HIP_R_64F)             \
  KB_DEFINE_GEMM_EX(hipblasGemm##Batched##Ex##width, form, Int, Input, Output, hipblasGemmAlgo_t) \
  KB_DEFINE_GEMM_EX(hipblasGemm##Batched##ExWithFlags##width, form, Int, Input, Output,           \
                    hipblasGemmAlgo_t, hipblasGemmFlags_t)

KB_DEFINE_FORM(ONE, , , int, const void*, void*)
KB_DEFINE_FORM(ONE, , _64, int64_t, const void*, void*)
KB_DEFINE_FORM(STRIDED, StridedBatched, , int, const void*, void*)
KB_DEFINE_FORM(STRIDED, StridedBatched, _64, int64_t, const void*, void*)
KB_DEFINE_FORM(LISTED, Batched, , int, const void**, void**)
KB_DEFINE_FORM(LISTED, Batched, _64, int64_t, const void**, void**)
#endif
