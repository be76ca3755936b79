// Jacobi's iteration with one launch for each step, between two grids that swap roles.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

constexpr int kThreads = 256;

__global__ void step_kernel(const double* u, const double* source, double* next, int rows,
                            int columns) {
  const int i = blockIdx.x * kThreads + threadIdx.x, row = i / columns, column = i % columns;
  if (row >= rows) return;
  const double above = row > 0 ? u[i - columns] : 0;
  const double below = row + 1 < rows ? u[i + columns] : 0;
  const double left = column > 0 ? u[i - 1] : 0;
  const double right = column + 1 < columns ? u[i + 1] : 0;
  next[i] = (above + below + left + right + source[i]) / 4;
}

torch::Tensor run(torch::Tensor u, torch::Tensor source, int64_t steps) {
  const torch::Tensor grids[] = {torch::empty_like(u), torch::empty_like(u)};
  for (int64_t step = 0; step < steps; ++step) {
    const torch::Tensor& next = grids[step % 2];
    step_kernel<<<(u.numel() + kThreads - 1) / kThreads, kThreads>>>(
        u.data_ptr<double>(), source.data_ptr<double>(), next.data_ptr<double>(), u.size(0),
        u.size(1));
    u = next;
  }
  return u;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
