// What the stand-ins for rocBLAS, hipBLAS and hipBLASLt share. They check their arguments as the
// libraries do, and runtime/child/library_products.py computes the product.
#pragma once

#include <hip/library_types.h>

#include <cstring>

#include "hip_api.h"

// A set of headers that set-up fell back to may lack them.
#if __has_include(<rocblas/rocblas.h>) && __has_include(<hipblaslt/hipblaslt.h>)
#define KB_HAS_BLAS 1

namespace kernelbench {

// Each card has only its own kind of fp8.
constexpr hipDataType kE4m3 = kIsCdna4 ? HIP_R_8F_E4M3 : HIP_R_8F_E4M3_FNUZ;
constexpr hipDataType kE5m2 = kIsCdna4 ? HIP_R_8F_E5M2 : HIP_R_8F_E5M2_FNUZ;

// One for each item of the batch. Strides count elements.
struct Matrices {
  const void* address = nullptr;
  const char* type = nullptr;  // As torch names it.
  int64_t rows = 1, columns = 1;
  int64_t row_stride = 0, column_stride = 0, batch_stride = 0;
  // The address is then that of an array of their addresses.
  bool are_listed = false;

  // `op(X)` of a column-major X, whose columns are `leading` apart.
  Matrices shaped(int64_t row_count, int64_t column_count, int64_t leading,
                  bool is_transposed) const {
    return {address,
            type,
            row_count,
            column_count,
            is_transposed ? leading : 1,
            is_transposed ? 1 : leading,
            batch_stride,
            are_listed};
  }
};

// d = activation(alpha * a * b + beta * c + bias)
struct Product {
  const char* function;
  int64_t batch_count;
  Matrices a, b, c, d, bias;
  double alpha = 1, beta = 1;
  // Numbers in the device's memory, by which those two are multiplied.
  Matrices alpha_factors[2], beta_factor;
  const char* activation = nullptr;
};

// Null for a type that is not emulated.
const char* name_of(hipDataType type);
double read_number(const void* address, hipDataType type);
// Sources often ignore the status, and would not learn why their output is wrong.
void note_refusal(const char* function, const char* status);
// False if it could not be queued on the stream.
bool multiply(const Product& product, hipStream_t stream);

}  // namespace kernelbench
#endif
