// Every way to compute x @ w.T with a BLAS library, and some wrong ways. x is m by k, and w n by k.
#include <ATen/hip/HIPContext.h>
#include <rocblas/rocblas.h>
#include <torch/extension.h>

#define OK(call) TORCH_CHECK((call) == 0, #call)
#define GIVES(status, call) TORCH_CHECK((call) == status, #call)

constexpr auto kN = rocblas_operation_none, kT = rocblas_operation_transpose;
constexpr float kOne = 1, kZero = 0;

__global__ void rectify(float* y, long n, float floor) {
  long i = blockIdx.x * 256L + threadIdx.x;
  if (i < n) y[i] = fmaxf(y[i], floor);
}

__global__ void list_rows(float** list, float* start, long stride) {
  list[threadIdx.x] = start + threadIdx.x * stride;
}

torch::Tensor relu(torch::Tensor y, double floor) {
  rectify<<<(y.numel() + 255) / 256, 256, 0, at::cuda::getCurrentCUDAStream()>>>(
      y.data_ptr<float>(), y.numel(), floor);
  return y;
}

void check_statuses(rocblas_handle own, float* a) {
  GIVES(rocblas_status_invalid_handle,
        rocblas_sgemm(nullptr, kN, kN, 2, 2, 2, &kOne, a, 2, a, 2, &kZero, a, 2));
  GIVES(rocblas_status_invalid_size,
        rocblas_sgemm(own, kT, kN, 2, 2, 3, &kOne, a, 2, a, 3, &kZero, a, 2));
  GIVES(rocblas_status_invalid_pointer,
        rocblas_sgemm(own, kN, kN, 2, 2, 2, &kOne, nullptr, 2, a, 2, &kZero, a, 2));
  OK(rocblas_sgemm(own, kN, kN, 0, 2, 2, nullptr, nullptr, 2, nullptr, 2, nullptr, nullptr, 2));
  GIVES(HIPBLAS_STATUS_INVALID_VALUE,
        hipblasSgemm(own, HIPBLAS_OP_N, HIPBLAS_OP_N, 2, 2, 2, &kOne, a, 2, a, 2, &kZero, a, 1));
  GIVES(
      HIPBLAS_STATUS_NOT_SUPPORTED,
      hipblasGemmEx(own, HIPBLAS_OP_N, HIPBLAS_OP_N, 2, 2, 2, &kOne, a, HIP_R_16F, 2, a, HIP_R_32F,
                    2, &kZero, a, HIP_R_32F, 2, HIPBLAS_COMPUTE_32F, HIPBLAS_GEMM_DEFAULT));
}

// With `bias` and `epilogue`, by hipBLASLt.
torch::Tensor fused(torch::Tensor x, torch::Tensor w, torch::Tensor bias, int epilogue, int order) {
  const long m = x.size(0), n = w.size(0), k = x.size(1);
  auto y = torch::empty({m, n}, bias.options());
  const bool is_fp8 = x.element_size() == 1;
  const hipDataType type = is_fp8 ? HIP_R_8F_E4M3 : x.element_size() == 2 ? HIP_R_16BF : HIP_R_32F;
  hipblasLtMatmulDesc_t how;
  hipblasLtMatrixLayout_t a, b, d;
  hipblasLtMatmulPreference_t preference;
  OK(hipblasLtMatmulDescCreate(&how, HIPBLAS_COMPUTE_32F, HIP_R_32F));
  const hipblasOperation_t transposed = HIPBLAS_OP_T;
  const void* address = bias.data_ptr();
  OK(hipblasLtMatmulDescSetAttribute(how, HIPBLASLT_MATMUL_DESC_TRANSA, &transposed, 4));
  OK(hipblasLtMatmulDescSetAttribute(how, HIPBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, 4));
  OK(hipblasLtMatmulDescSetAttribute(how, HIPBLASLT_MATMUL_DESC_BIAS_POINTER, &address, 8));
  // An fp8 w is given at half of its size.
  const auto scale = torch::full({1}, 2.f, bias.options());
  address = is_fp8 ? scale.data_ptr() : nullptr;
  OK(hipblasLtMatmulDescSetAttribute(how, HIPBLASLT_MATMUL_DESC_A_SCALE_POINTER, &address, 8));
  OK(hipblasLtMatrixLayoutCreate(&a, type, k, n, k));
  OK(hipblasLtMatrixLayoutCreate(&b, type, k, m, k));
  OK(hipblasLtMatrixLayoutCreate(&d, HIP_R_32F, n, m, n));
  OK(hipblasLtMatrixLayoutSetAttribute(d, HIPBLASLT_MATRIX_LAYOUT_ORDER, &order, 4));
  OK(hipblasLtMatmulPreferenceCreate(&preference));
  hipblasLtMatmulHeuristicResult_t best;
  int found = 0;
  const hipblasLtHandle_t handle = at::cuda::getCurrentCUDABlasLtHandle();
  OK(hipblasLtMatmulAlgoGetHeuristic(handle, how, a, b, d, d, preference, 1, &best, &found));
  TORCH_CHECK(found == 1);
  OK(hipblasLtMatmul(handle, how, &kOne, w.data_ptr(), a, x.data_ptr(), b, &kZero, y.data_ptr(), d,
                     y.data_ptr(), d, &best.algo, nullptr, 0, at::cuda::getCurrentCUDAStream()));
  for (auto layout : {a, b, d}) OK(hipblasLtMatrixLayoutDestroy(layout));
  OK(hipblasLtMatmulPreferenceDestroy(preference));
  OK(hipblasLtMatmulDescDestroy(how));
  return y;
}

torch::Tensor halves(torch::Tensor x, torch::Tensor w) {
  const int m = x.size(0), n = w.size(0), k = x.size(1);
  auto y = torch::empty({m, n}, x.options());
  const hipblasHalf half = 0x3800, zero = 0;
  OK(hipblasHgemm(at::cuda::getCurrentCUDABlasHandle(), HIPBLAS_OP_T, HIPBLAS_OP_N, n, m, k, &half,
                  (hipblasHalf*)w.data_ptr(), k, (hipblasHalf*)x.data_ptr(), k, &zero,
                  (hipblasHalf*)y.data_ptr(), n));
  return y;
}

// 16-bit or 8-bit operands, and a 32-bit result.
torch::Tensor narrow(torch::Tensor x, torch::Tensor w) {
  const int m = x.size(0), n = w.size(0), k = x.size(1), integers[] = {1, 0};
  const bool is_integer = x.dtype() == at::kChar;
  auto y = torch::empty({m, n}, x.options().dtype(is_integer ? at::kInt : at::kFloat));
  const hipDataType type = is_integer ? HIP_R_8I : x.dtype() == at::kHalf ? HIP_R_16F : HIP_R_16BF;
  TORCH_CUDABLAS_CHECK(
      hipblasGemmEx(at::cuda::getCurrentCUDABlasHandle(), HIPBLAS_OP_T, HIPBLAS_OP_N, n, m, k,
                    is_integer ? (const void*)integers : &kOne, w.data_ptr(), type, k, x.data_ptr(),
                    type, k, integers + 1, y.data_ptr(), is_integer ? HIP_R_32I : HIP_R_32F, n,
                    is_integer ? HIPBLAS_COMPUTE_32I : HIPBLAS_COMPUTE_32F, HIPBLAS_GEMM_DEFAULT));
  return y;
}

torch::Tensor product(torch::Tensor x, torch::Tensor w, std::string way) {
  const int m = x.size(0), n = w.size(0), k = x.size(1);
  auto y = torch::empty({m, n}, x.options());
  float *a = w.data_ptr<float>(), *b = x.data_ptr<float>(), *c = y.data_ptr<float>();
  const hipblasHandle_t torchs = at::cuda::getCurrentCUDABlasHandle();
  rocblas_handle own;
  OK(rocblas_create_handle(&own));
  if (way != "default_stream") OK(rocblas_set_stream(own, at::cuda::getCurrentCUDAStream()));
  const auto sgemm = [&](auto transpose, int lda, int ldb, int ldc) {
    OK(rocblas_sgemm(own, transpose, kN, n, m, k, &kOne, a, lda, b, ldb, &kZero, c, ldc));
  };
  if (way == "plain" || way == "default_stream") sgemm(kT, k, k, n);
  if (way == "wrong_transpose") sgemm(kN, n, k, n);
  if (way == "reads_past_the_end") sgemm(kT, k, k + 1, n);
  if (way == "writes_past_the_end") sgemm(kT, k, k, n + 1);
  if (way == "wrong_when_large") sgemm(k > 2000 ? kN : kT, k, k, n);
  if (way == "written_in") {
    OK(rocblas_sgemm(own, kT, kN, 4096, 4096, 4096, &kOne, a, 4096, b, 4096, &kZero, c, 4096));
  }
  if (way == "in_place") {
    y.copy_(x);
    OK(rocblas_sgemm(own, kT, kN, n, m, k, &kOne, a, k, c, k, &kZero, c, n));
  }
  if (way == "adds_to_new_memory") {
    OK(rocblas_sgemm(own, kT, kN, n, m, k, &kOne, a, k, b, k, &kOne, c, n));
  }
  if (way == "split") {
    check_statuses(own, a);
    OK(hipblasSgemm(torchs, HIPBLAS_OP_T, HIPBLAS_OP_N, n, m, 5, &kOne, a, k, b, k, &kZero, c, n));
    OK(hipblasSgemm_64(torchs, HIPBLAS_OP_C, HIPBLAS_OP_N, n, m, k - 5, &kOne, a + 5, k, b + 5, k,
                       &kOne, c, n));
  }
  if (way == "into_hip_memory") {
    OK(hipMalloc(&c, y.nbytes()));
    sgemm(kT, k, k, n);
    OK(hipMemcpy(y.data_ptr(), c, y.nbytes(), hipMemcpyDeviceToDevice));
    OK(hipFree(c));
  }
  if (way == "status_ignored") {
    (void)rocblas_sgemm(own, kT, kN, n, m, k, &kOne, a, k - 1, b, k, &kZero, c, n);
  }
  if (way == "strided") {
    OK(hipblasSgemmStridedBatched(torchs, HIPBLAS_OP_T, HIPBLAS_OP_N, n, m / 2, k, &kOne, a, k, 0,
                                  b, k, m / 2 * k, &kZero, c, n, m / 2 * n, 2));
  }
  if (way == "listed") {
    float** lists;
    OK(hipMalloc(&lists, 6 * sizeof *lists));
    float* given[] = {a, a, b, b + m / 2 * k};
    OK(hipMemcpy(lists, given, sizeof given, hipMemcpyHostToDevice));
    list_rows<<<1, 2>>>(lists + 4, c, m / 2 * n);
    OK(rocblas_sgemm_batched(own, kT, kN, n, m / 2, k, &kOne, lists, k, lists + 2, k, &kZero,
                             lists + 4, n, 2));
    OK(hipFree(lists));
  }
  if (way == "vectors") {
    OK(rocblas_sgemv_strided_batched(own, kT, k, m, &kOne, b, k, 0, a, 1, k, &kZero, c, n, 1, n));
  }
  if (way == "factors_on_device") {
    // Twice the product, less the product.
    auto once = product(x, w, "plain"), factors = torch::full({2}, 2.f, x.options());
    factors[1].fill_(-1);
    constexpr auto f32 = rocblas_datatype_f32_r;
    OK(rocblas_set_pointer_mode(own, rocblas_pointer_mode_device));
    OK(rocblas_gemm_ex(own, kT, kN, n, m, k, factors.data_ptr(), a, f32, k, b, f32, k,
                       factors.data_ptr<float>() + 1, once.data_ptr(), f32, n, c, f32, n, f32,
                       rocblas_gemm_algo_standard, 0, 0));
  }
  if (way == "doubles") {
    auto wide_x = x.to(at::kDouble).t().contiguous(), wide_w = w.to(at::kDouble);
    auto wide_y = y.to(at::kDouble);
    const double one = 1, zero = 0;
    OK(rocblas_dgemm(own, kT, kT, n, m, k, &one, wide_w.data_ptr<double>(), k,
                     wide_x.data_ptr<double>(), m, &zero, wide_y.data_ptr<double>(), n));
    y.copy_(wide_y);
  }
  OK(rocblas_destroy_handle(own));
  return y;
}
