// A ReLU that stores to an address where nothing is mapped.
#include <hip/hip_runtime.h>
#include <torch/extension.h>

__global__ void wild_kernel(const float* x, float* y, int64_t offset) {
  y[offset + threadIdx.x] = fmaxf(x[threadIdx.x], 0.0f);
}

torch::Tensor run(torch::Tensor x) {
  // An address, and not a distance from `y`, at which a large card might have other memory.
  constexpr int64_t kUnmapped = 0x8000;
  auto y = torch::empty_like(x);
  const int64_t offset = (kUnmapped - int64_t(y.data_ptr<float>())) / int64_t(sizeof(float));
  wild_kernel<<<1, 64>>>(x.data_ptr<float>(), y.data_ptr<float>(), offset);
  return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
