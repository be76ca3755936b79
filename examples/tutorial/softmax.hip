#include <hip/hip_runtime.h>
#include <torch/extension.h>

constexpr int kThreads = 256;

// Combines one value from each thread of the workgroup, and gives every thread the result.
template <typename Combine>
__device__ float reduce(float value, Combine combine) {
  __shared__ float partial[kThreads];
  partial[threadIdx.x] = value;
  for (int active = kThreads / 2; active > 0; active /= 2) {
    __syncthreads();  // Wait for the previous step.
    if (threadIdx.x < active) {
      partial[threadIdx.x] = combine(partial[threadIdx.x], partial[threadIdx.x + active]);
    }
  }
  __syncthreads();
  const float result = partial[0];
  __syncthreads();  // Now `partial` may be used again.
  return result;
}

// Each workgroup computes one row.
__global__ void softmax(const float* x, float* y, int64_t columns) {
  x += blockIdx.x * columns;
  y += blockIdx.x * columns;

  float peak = -INFINITY;
  for (int64_t i = threadIdx.x; i < columns; i += kThreads) peak = fmaxf(peak, x[i]);
  peak = reduce(peak, [](float a, float b) { return fmaxf(a, b); });

  float sum = 0.f;
  for (int64_t i = threadIdx.x; i < columns; i += kThreads) sum += expf(x[i] - peak);
  sum = reduce(sum, [](float a, float b) { return a + b; });

  for (int64_t i = threadIdx.x; i < columns; i += kThreads) y[i] = expf(x[i] - peak) / sum;
}

torch::Tensor run(torch::Tensor x) {
  auto y = torch::empty_like(x);
  softmax<<<x.size(0), kThreads>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
  return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
