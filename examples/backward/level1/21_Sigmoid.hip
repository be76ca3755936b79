// Sigmoid and its backward pass, as a bare .hip file. Under --kb-backward, `backward` is called
// with the upstream gradient and then the arguments of `run`.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

#include <algorithm>

constexpr int kThreads = 256;
constexpr int64_t kMaxBlocks = 1 << 16;

// With `upstream` it gives the gradient, for which it works the sigmoid out again.
__global__ void sigmoid_kernel(const float* __restrict__ x, const float* __restrict__ upstream,
                               float* __restrict__ result, int64_t n) {
  const int64_t stride = int64_t(gridDim.x) * blockDim.x;
  for (int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += stride) {
    const float y = 1.f / (1.f + expf(-x[i]));
    result[i] = upstream ? upstream[i] * y * (1.f - y) : y;
  }
}

static torch::Tensor launch(const torch::Tensor& x, const float* upstream) {
  TORCH_CHECK(x.is_cuda() && x.is_contiguous(), "x must be a contiguous device tensor");
  auto result = torch::empty_like(x);
  const int64_t blocks = std::min((x.numel() + kThreads - 1) / kThreads, kMaxBlocks);
  sigmoid_kernel<<<blocks, kThreads>>>(x.data_ptr<float>(), upstream, result.data_ptr<float>(),
                                       x.numel());
  return result;
}

torch::Tensor run(torch::Tensor x) { return launch(x, nullptr); }

torch::Tensor backward(torch::Tensor upstream, torch::Tensor x) {
  upstream = upstream.contiguous();
  return launch(x, upstream.data_ptr<float>());
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("run", &run);
  m.def("backward", &backward);
}
