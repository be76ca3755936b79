// The checks of a GEMM's and a GEMV's arguments, in rocBLAS's order.
#include "blas.h"
#if KB_HAS_BLAS
#include <utility>

#include "blas_calls.h"

namespace kernelbench {
namespace {

thread_local std::string why_refused;

bool is_too_small(const char* name, const Operand& operand, int64_t rows) {
  if (operand.leading >= rows) return false;
  why_refused = std::string(" (") + name + " is " + std::to_string(operand.leading) +
                ", and must be at least " + std::to_string(rows) + ")";
  return true;
}

bool is_operation(int operation) {
  return operation >= rocblas_operation_none && operation <= rocblas_operation_conjugate_transpose;
}

rocblas_status lacks(const BlasCall& call, const char* what) {
  static std::string feature;
  feature = std::string(what) + " in " + call.function;
  (void)unsupported(feature.c_str());
  return rocblas_status_not_implemented;
}

// As rocblas_gemm_ex's documentation lists them.
bool are_types_served(const BlasCall& call) {
  const hipDataType input = call.a.type, output = call.d.type, compute = call.compute_type;
  if (input != call.b.type || output != call.c.type) return false;
  if (input == HIP_R_8I) return output == HIP_R_32I && compute == HIP_R_32I;
  if ((input == HIP_R_16F || input == HIP_R_16BF) && compute == HIP_R_32F) {
    return output == input || output == HIP_R_32F;
  }
  return input == output && output == compute &&
         (input == HIP_R_16F || input == HIP_R_32F || input == HIP_R_64F);
}

Matrices matrices(const BlasCall& call, const Operand& operand) {
  return {.address = operand.address,
          .type = name_of(operand.type),
          .batch_stride = operand.batch_stride,
          .are_listed = call.are_listed};
}

// `product` has its matrices, and none of them is empty but for its inner size.
rocblas_status run(const BlasCall& call, Product product) {
  const auto& handle = *static_cast<rocblas_handle>(call.handle);
  const bool has_terms = product.a.columns > 0;
  if (!call.beta || (has_terms && !call.alpha) || !call.d.address) {
    return rocblas_status_invalid_pointer;
  }
  if (call.a.type == HIP_C_32F || call.a.type == HIP_C_64F) return lacks(call, "complex numbers");
  if (!are_types_served(call)) return rocblas_status_not_implemented;
  if (call.a.type == HIP_R_32F && handle.math_mode != rocblas_default_math) {
    return lacks(call, "TF32");
  }
  if (handle.pointer_mode == rocblas_pointer_mode_device) {
    product.alpha_factors[0] = {call.alpha, name_of(call.compute_type)};
    product.beta_factor = {call.beta, name_of(call.compute_type)};
  } else {
    product.alpha = has_terms ? read_number(call.alpha, call.compute_type) : 0;
    product.beta = read_number(call.beta, call.compute_type);
  }
  if ((product.beta && !call.c.address) ||
      (has_terms && product.alpha && !(call.a.address && call.b.address))) {
    return rocblas_status_invalid_pointer;
  }
  if (call.c.address == call.d.address && call.c.leading != call.d.leading) {
    return rocblas_status_invalid_size;
  }
  return multiply(product, handle.stream) ? rocblas_status_success : rocblas_status_internal_error;
}

}  // namespace

void note_refusal(const BlasCall& call, const char* status) {
  note_refusal(call.function, (status + std::exchange(why_refused, "")).c_str());
}

rocblas_status gemm(const BlasCall& call) {
  if (!call.handle) return rocblas_status_invalid_handle;
  if (!is_operation(call.transpose_a) || !is_operation(call.transpose_b)) {
    return rocblas_status_invalid_value;
  }
  const bool is_a_transposed = call.transpose_a != rocblas_operation_none;
  const bool is_b_transposed = call.transpose_b != rocblas_operation_none;
  const int64_t m = call.m, n = call.n, k = call.k;
  if (std::min({m, n, k, call.batch_count}) < 0 ||
      is_too_small("lda", call.a, is_a_transposed ? k : m) ||
      is_too_small("ldb", call.b, is_b_transposed ? n : k) || is_too_small("ldc", call.c, m) ||
      is_too_small("ldd", call.d, m)) {
    return rocblas_status_invalid_size;
  }
  if (!m || !n || !call.batch_count) return rocblas_status_success;
  return run(call, {call.function, call.batch_count,
                    matrices(call, call.a).shaped(m, k, call.a.leading, is_a_transposed),
                    matrices(call, call.b).shaped(k, n, call.b.leading, is_b_transposed),
                    matrices(call, call.c).shaped(m, n, call.c.leading, false),
                    matrices(call, call.d).shaped(m, n, call.d.leading, false)});
}

rocblas_status gemv(const BlasCall& call) {
  if (!call.handle) return rocblas_status_invalid_handle;
  if (!is_operation(call.transpose_a)) return rocblas_status_invalid_value;
  if (std::min({call.m, call.n, call.batch_count}) < 0 ||
      is_too_small("lda", call.a, std::max<int64_t>(call.m, 1)) || !call.b.leading ||
      !call.c.leading) {
    return rocblas_status_invalid_size;
  }
  if (!call.m || !call.n || !call.batch_count) return rocblas_status_success;
  const bool is_transposed = call.transpose_a != rocblas_operation_none;
  const int64_t rows = is_transposed ? call.n : call.m, terms = is_transposed ? call.m : call.n;
  const Matrices y = matrices(call, call.c).shaped(rows, 1, call.c.leading, true);
  return run(call, {call.function, call.batch_count,
                    matrices(call, call.a).shaped(rows, terms, call.a.leading, is_transposed),
                    matrices(call, call.b).shaped(terms, 1, call.b.leading, true), y, y});
}

}  // namespace kernelbench
#endif
