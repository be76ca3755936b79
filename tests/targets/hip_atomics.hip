// Each row's extremes and counts, by the atomics that HIP has and CUDA lacks.
#include <hip/hip_runtime.h>
#include <torch/extension.h>

__global__ void summarise(const float* x, float* y, int columns) {
  __shared__ float largest, fewer, any;
  __shared__ double smallest, first;
  __shared__ unsigned long count;
  if (threadIdx.x == 0) {
    largest = -INFINITY, smallest = INFINITY, fewer = any = first = count = 0;
  }
  __syncthreads();
  for (int column = threadIdx.x; column < columns; column += blockDim.x) {
    const float value = x[blockIdx.x * columns + column];
    atomicMax(&largest, value);
    unsafeAtomicMin(&smallest, value);
    if (column == 0) atomicExch(&first, value);
    if (value > 0) {
      atomicSub(&fewer, 1);
      atomicAdd(&count, 1);
      atomicCAS(&any, 0.f, 1.f);
    }
  }
  __syncthreads();
  const float results[] = {largest, float(smallest), fewer, float(count), any, float(first)};
  if (threadIdx.x < 6) y[blockIdx.x * 6 + threadIdx.x] = results[threadIdx.x];
}

torch::Tensor run(torch::Tensor x) {
  auto y = torch::empty({x.size(0), 6}, x.options());
  summarise<<<x.size(0), 128>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
  return y;
}
