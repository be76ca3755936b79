// Sigmoid with a grid-stride loop, as a bare .hip file: `run` is called with the task's inputs.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

#include <algorithm>

constexpr int kThreads = 256;
constexpr int64_t kMaxBlocks = 1 << 16;

__global__ void sigmoid_kernel(const float* __restrict__ x, float* __restrict__ y, int64_t n) {
  const int64_t stride = int64_t(gridDim.x) * blockDim.x;
  for (int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += stride) {
    y[i] = 1.f / (1.f + expf(-x[i]));
  }
}

torch::Tensor run(torch::Tensor x) {
  TORCH_CHECK(x.is_cuda() && x.is_contiguous(), "x must be a contiguous device tensor");
  auto y = torch::empty_like(x);
  const int64_t blocks = std::min((x.numel() + kThreads - 1) / kThreads, kMaxBlocks);
  sigmoid_kernel<<<blocks, kThreads>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.numel());
  return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
