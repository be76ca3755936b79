// ReLU, known to be right. If this fails, the machine is at fault.
#include <hip/hip_runtime.h>
#include <torch/extension.h>

__global__ void relu_kernel(const float* x, float* y, int64_t count) {
  const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < count) y[i] = fmaxf(x[i], 0.0f);
}

torch::Tensor run(torch::Tensor x) {
  constexpr int kThreads = 256;
  auto y = torch::empty_like(x);
  const int64_t blocks = (x.numel() + kThreads - 1) / kThreads;
  relu_kernel<<<blocks, kThreads>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.numel());
  return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
