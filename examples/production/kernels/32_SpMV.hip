// SpMV with a thread for each row. In the ELL format, neighbouring threads read neighbouring slots.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

constexpr int kThreads = 256;
constexpr int kSlots = 27;

__global__ void spmv_kernel(const double* values, const int* columns, const double* x, double* y,
                            int64_t rows) {
  const int64_t row = int64_t(blockIdx.x) * kThreads + threadIdx.x;
  if (row >= rows) return;
  double sum = 0;
  for (int slot = 0; slot < kSlots; ++slot) {
    const int column = columns[slot * rows + row];
    if (column >= 0) sum += values[slot * rows + row] * x[column];
  }
  y[row] = sum;
}

torch::Tensor run(torch::Tensor values, torch::Tensor columns, torch::Tensor x) {
  const int64_t rows = x.numel();
  auto y = torch::empty_like(x);
  spmv_kernel<<<(rows + kThreads - 1) / kThreads, kThreads>>>(
      values.data_ptr<double>(), columns.data_ptr<int>(), x.data_ptr<double>(),
      y.data_ptr<double>(), rows);
  return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
