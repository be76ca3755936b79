// Conjugate gradients with three launches for each step. The dot products stay on the card, and
// each has a place of its own that starts as 0, so the host never waits.

#include <torch/extension.h>

#include "reductions.h"

constexpr int kThreads = 256;
constexpr int kSlots = 27;
constexpr int kRowsEach = 4;

struct System {
  const double* values;
  const int* columns;
  double *x, *r, *p, *product;
  double *squares, *curvatures;  // r . r before each step, and p . A p in each step.
  int64_t rows;
};

__device__ double quotient(double a, double b) { return b == 0 ? 0 : a / b; }

template <class Work>
__device__ void for_each_row(const System& s, Work work) {
  for (int i = 0; i < kRowsEach; ++i) {
    const int64_t row = (int64_t(blockIdx.x) * kRowsEach + i) * kThreads + threadIdx.x;
    if (row < s.rows) work(row);
  }
}

// Adds what `work` gives for each row to the total.
template <class Work>
__device__ void sum_over_rows(const System& s, double* total, Work work) {
  double sum = 0;
  for_each_row(s, [&](int64_t row) { sum += work(row); });
  sum = reduce_workgroup<kThreads>(sum, Add{});
  if (threadIdx.x == 0) atomicAdd(total, sum);
}

__global__ void start_kernel(System s, const double* b) {
  sum_over_rows(s, s.squares, [&](int64_t row) {
    s.x[row] = 0;
    s.r[row] = s.p[row] = b[row];
    return b[row] * b[row];
  });
}

__global__ void product_kernel(System s, int step) {
  sum_over_rows(s, s.curvatures + step, [&](int64_t row) {
    double sum = 0;
    for (int slot = 0; slot < kSlots; ++slot) {
      sum += s.values[slot * s.rows + row] * s.p[s.columns[slot * s.rows + row]];
    }
    s.product[row] = sum;
    return s.p[row] * sum;
  });
}

__global__ void advance_kernel(System s, int step) {
  const double alpha = quotient(s.squares[step], s.curvatures[step]);
  sum_over_rows(s, s.squares + step + 1, [&](int64_t row) {
    s.x[row] += alpha * s.p[row];
    s.r[row] -= alpha * s.product[row];
    return s.r[row] * s.r[row];
  });
}

__global__ void direction_kernel(System s, int step) {
  const double beta = quotient(s.squares[step + 1], s.squares[step]);
  for_each_row(s, [&](int64_t row) { s.p[row] = s.r[row] + beta * s.p[row]; });
}

torch::Tensor run(torch::Tensor values, torch::Tensor columns, torch::Tensor b, int64_t steps) {
  auto x = torch::empty_like(b), r = torch::empty_like(b), p = torch::empty_like(b);
  auto product = torch::empty_like(b);
  auto squares = torch::zeros({steps + 1}, b.options());
  auto curvatures = torch::zeros({steps}, b.options());
  const auto of = [](const torch::Tensor& tensor) { return tensor.data_ptr<double>(); };
  const System system{of(values),  columns.data_ptr<int>(), of(x),    of(r), of(p), of(product),
                      of(squares), of(curvatures),          b.numel()};
  const int workgroups = (b.numel() + kThreads * kRowsEach - 1) / (kThreads * kRowsEach);
  start_kernel<<<workgroups, kThreads>>>(system, of(b));
  for (int step = 0; step < steps; ++step) {
    product_kernel<<<workgroups, kThreads>>>(system, step);
    advance_kernel<<<workgroups, kThreads>>>(system, step);
    if (step + 1 < steps) direction_kernel<<<workgroups, kThreads>>>(system, step);
  }
  return x;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
