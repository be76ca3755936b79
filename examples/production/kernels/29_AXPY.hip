// AXPY with two elements to a thread, so that each load and store has 16 bytes.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

constexpr int kThreads = 256;

__global__ void axpy_kernel(double alpha, const double* x, const double* y, double* out,
                            int64_t n) {
  const int64_t i = 2 * (int64_t(blockIdx.x) * kThreads + threadIdx.x);
  if (i + 1 < n) {
    const double2 a = *reinterpret_cast<const double2*>(x + i);
    const double2 b = *reinterpret_cast<const double2*>(y + i);
    *reinterpret_cast<double2*>(out + i) = make_double2(alpha * a.x + b.x, alpha * a.y + b.y);
  } else if (i < n) {
    out[i] = alpha * x[i] + y[i];
  }
}

torch::Tensor run(double alpha, torch::Tensor x, torch::Tensor y) {
  const int64_t n = x.numel();
  auto out = torch::empty_like(x);
  axpy_kernel<<<(n + 2 * kThreads - 1) / (2 * kThreads), kThreads>>>(
      alpha, x.data_ptr<double>(), y.data_ptr<double>(), out.data_ptr<double>(), n);
  return out;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
