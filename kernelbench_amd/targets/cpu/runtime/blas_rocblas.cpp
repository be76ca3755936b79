// rocBLAS's handles, GEMMs and GEMVs.
#include "blas.h"
#if KB_HAS_BLAS
#include "blas_calls.h"

using namespace kernelbench;

namespace {

struct Rocblas {
  using Status = rocblas_status;
  using Handle = rocblas_handle;
  using Operation = rocblas_operation;
  static Status answer(Status (*function)(const BlasCall&), const BlasCall& call) {
    const Status status = function(call);
    if (status) note_refusal(call, rocblas_status_to_string(status));
    return status;
  }
};

hipDataType hip_type(rocblas_datatype type) {
  constexpr std::pair<rocblas_datatype, hipDataType> kTypes[] = {
      {rocblas_datatype_f16_r, HIP_R_16F}, {rocblas_datatype_bf16_r, HIP_R_16BF},
      {rocblas_datatype_f32_r, HIP_R_32F}, {rocblas_datatype_f64_r, HIP_R_64F},
      {rocblas_datatype_i8_r, HIP_R_8I},   {rocblas_datatype_i32_r, HIP_R_32I},
      {rocblas_datatype_f32_c, HIP_C_32F}, {rocblas_datatype_f64_c, HIP_C_64F},
  };
  for (const auto& [own, hip] : kTypes) {
    if (own == type) return hip;
  }
  return HIP_R_8U;  // No GEMM takes it.
}

rocblas_status check(rocblas_handle handle) {
  return handle ? rocblas_status_success : rocblas_status_invalid_handle;
}

}  // namespace

rocblas_status rocblas_create_handle(rocblas_handle* handle) {
  if (!handle) return rocblas_status_invalid_handle;
  *handle = new _rocblas_handle;
  return rocblas_status_success;
}

rocblas_status rocblas_destroy_handle(rocblas_handle handle) {
  const rocblas_status status = check(handle);
  delete handle;
  return status;
}

#define KB_DEFINE_SETTING(name, Type)                                     \
  rocblas_status rocblas_set_##name(rocblas_handle handle, Type value) {  \
    if (handle) handle->name = value;                                     \
    return check(handle);                                                 \
  }                                                                       \
  rocblas_status rocblas_get_##name(rocblas_handle handle, Type* value) { \
    if (handle && !value) return rocblas_status_invalid_pointer;          \
    if (handle) *value = handle->name;                                    \
    return check(handle);                                                 \
  }

KB_DEFINE_SETTING(stream, hipStream_t)
KB_DEFINE_SETTING(pointer_mode, rocblas_pointer_mode)
KB_DEFINE_SETTING(math_mode, rocblas_math_mode)
KB_DEFINE_SETTING(atomics_mode, rocblas_atomics_mode)

// These tune what does not exist here.
void rocblas_initialize() {}
rocblas_status rocblas_set_workspace(rocblas_handle handle, void*, size_t) { return check(handle); }
rocblas_status rocblas_set_device_memory_size(rocblas_handle handle, size_t) {
  return check(handle);
}
rocblas_status rocblas_set_performance_metric(rocblas_handle handle, rocblas_performance_metric) {
  return check(handle);
}

const char* rocblas_status_to_string(rocblas_status status) {
  constexpr const char* kNames[] = {
      "rocblas_status_success",         "rocblas_status_invalid_handle",
      "rocblas_status_not_implemented", "rocblas_status_invalid_pointer",
      "rocblas_status_invalid_size",    "rocblas_status_memory_error",
      "rocblas_status_internal_error",
  };
  if (status == rocblas_status_invalid_value) return "rocblas_status_invalid_value";
  return size_t(status) < std::size(kNames) ? kNames[status] : "<undefined rocblas_status value>";
}

// The parentheses keep the header's macros of the same names away.
#define KB_DEFINE_GEMM_EX(name, form, Int)                                                        \
  rocblas_status(name)(                                                                           \
      rocblas_handle handle, rocblas_operation transpose_a, rocblas_operation transpose_b, Int m, \
      Int n, Int k, const void* alpha, const void* a, rocblas_datatype a_type,                    \
      Int lda KB_STRIDE_##form(int64_t stride_a), const void* b, rocblas_datatype b_type,         \
      Int ldb KB_STRIDE_##form(int64_t stride_b), const void* beta, const void* c,                \
      rocblas_datatype c_type, Int ldc KB_STRIDE_##form(int64_t stride_c), void* d,               \
      rocblas_datatype d_type,                                                                    \
      Int ldd KB_STRIDE_##form(int64_t stride_d) KB_COUNT_##form(Int count),                      \
      rocblas_datatype compute_type, rocblas_gemm_algo, int32_t, uint32_t) {                      \
    return Rocblas::answer(                                                                       \
        gemm, {#name, handle, transpose_a, transpose_b, m, n, k, alpha, beta,                     \
               KB_OPERAND(form, a, hip_type(a_type)), KB_OPERAND(form, b, hip_type(b_type)),      \
               KB_OPERAND(form, c, hip_type(c_type)), KB_OPERAND(form, d, hip_type(d_type)),      \
               hip_type(compute_type), KB_BATCH_##form});                                         \
  }

#define KB_DEFINE_FORM(form, batched, width, Int)                                               \
  KB_DEFINE_GEMM(rocblas_hgemm##batched##width, Rocblas, form, Int, int64_t, rocblas_half,      \
                 HIP_R_16F)                                                                     \
  KB_DEFINE_GEMM(rocblas_sgemm##batched##width, Rocblas, form, Int, int64_t, float, HIP_R_32F)  \
  KB_DEFINE_GEMM(rocblas_dgemm##batched##width, Rocblas, form, Int, int64_t, double, HIP_R_64F) \
  KB_DEFINE_GEMV(rocblas_sgemv##batched##width, Rocblas, form, Int, float, HIP_R_32F)           \
  KB_DEFINE_GEMV(rocblas_dgemv##batched##width, Rocblas, form, Int, double, HIP_R_64F)          \
  KB_DEFINE_GEMM_EX(rocblas_gemm##batched##_ex##width, form, Int)

KB_DEFINE_FORM(ONE, , , rocblas_int)
KB_DEFINE_FORM(ONE, , _64, int64_t)
KB_DEFINE_FORM(STRIDED, _strided_batched, , rocblas_int)
KB_DEFINE_FORM(STRIDED, _strided_batched, _64, int64_t)
KB_DEFINE_FORM(LISTED, _batched, , rocblas_int)
KB_DEFINE_FORM(LISTED, _batched, _64, int64_t)
#endif
