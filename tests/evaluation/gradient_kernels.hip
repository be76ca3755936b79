// The pieces from which test_backward.py puts its submissions together, in one build.
#include <hip/hip_runtime.h>
#include <torch/extension.h>

enum Operation { kCopy, kRelu, kReluSlope, kSigmoid, kSigmoidSlope, kProduct, kSum };

__device__ float result_of(int operation, float a, float b) {
  switch (operation) {
    case kRelu:
      return fmaxf(a, 0.f);
    case kReluSlope:  // At 0 it takes the other side than PyTorch does.
      return b >= 0.f ? a : 0.f;
    case kSigmoid:
      return 1.f / (1.f + expf(-a));
    case kSigmoidSlope:
      return a * b * (1.f - b);
    case kProduct:
      return a * b;
    case kSum:
      return a + b;
  }
  return a;
}

// `b` repeats, as a bias does.
__global__ void elementwise(int operation, const float* a, const float* b, float* y, int n, int m) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = result_of(operation, a[i], b[i % m]);
}

__global__ void product(const float* a, const float* b, float* y, int rows, int depth, int width) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= rows * width) return;
  float sum = 0.f;
  for (int k = 0; k < depth; ++k) sum += a[i / width * depth + k] * b[k * width + i % width];
  y[i] = sum;
}

// The last of equal maxima, where PyTorch takes the first or shares the gradient out.
__global__ void row_max(const float* x, const float* g, float* y, float* dx, int rows, int width) {
  int row = blockIdx.x * blockDim.x + threadIdx.x, best = 0;
  if (row >= rows) return;
  for (int k = 0; k < width; ++k) best = x[row * width + k] >= x[row * width + best] ? k : best;
  y[row] = x[row * width + best];
  for (int k = 0; k < width; ++k) dx[row * width + k] = k == best ? g[row] : 0.f;
}

static float* data(const torch::Tensor& tensor) { return tensor.data_ptr<float>(); }

torch::Tensor each(int64_t operation, torch::Tensor a, torch::Tensor b) {
  a = a.contiguous(), b = b.contiguous();
  auto y = torch::empty_like(a);
  int n = a.numel();
  elementwise<<<(n + 63) / 64, 64>>>(operation, data(a), data(b), data(y), n, b.numel());
  return y;
}

torch::Tensor times(torch::Tensor a, torch::Tensor b) {
  a = a.contiguous(), b = b.contiguous();
  auto y = torch::empty({a.size(0), b.size(1)}, a.options());
  product<<<(y.numel() + 63) / 64, 64>>>(data(a), data(b), data(y), a.size(0), a.size(1),
                                         b.size(1));
  return y;
}

std::vector<torch::Tensor> largest(torch::Tensor x, torch::Tensor g) {
  auto y = torch::empty({x.size(0)}, x.options()), dx = torch::empty_like(x);
  row_max<<<(x.size(0) + 63) / 64, 64>>>(data(x), data(g), data(y), data(dx), x.size(0), x.size(1));
  return {y, dx};
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("each", &each);
  m.def("times", &times);
  m.def("largest", &largest);
}
