#include <hip/hip_runtime.h>
#include <torch/extension.h>

template <int kThreads>
__global__ void copy_kernel(const float* x, float* y, long count) {
  const long i = long(blockIdx.x) * kThreads + threadIdx.x;
  // Each thread takes two elements, as a grid holds fewer than 2^32 threads.
  for (long at = 2 * i; at < min(count, 2 * i + 2); ++at) y[at] = x[at];
}

template <int kThreads>
void launch(torch::Tensor x, torch::Tensor y) {
  const long workgroups = (x.numel() + 2 * kThreads - 1) / (2 * kThreads);
  copy_kernel<kThreads>
      <<<workgroups, kThreads>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.numel());
}

torch::Tensor copy(torch::Tensor x, bool is_real) {
  auto y = torch::empty_like(x);
  is_real ? launch<256>(x, y) : launch<128>(x, y);
  return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("copy", &copy); }
