// Kernels whose counts are easy to work out by hand. The input has 64 rows of 256 floats.
#include <hip/hip_runtime.h>
#include <torch/extension.h>

using half4 = _Float16 __attribute__((ext_vector_type(4)));
using float4v = float __attribute__((ext_vector_type(4)));

__device__ int global_id() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void plain(const float* x, float* y) { y[global_id()] = fmaxf(x[global_id()], 0); }

__global__ void columns(const float* x, float* y) {
  const int i = global_id();
  const float value = x[i % 64 * 256 + i / 64];  // scattered
  y[i] = value;
}

__global__ void vectors(const float4* x, float4* y) {
  const float4 v = x[global_id()];
  y[global_id()] = make_float4(v.y + 1, v.x * 2, v.w + 3, v.z * 4);
}

__global__ void strided_lds(float* y, int stride) {
  extern __shared__ float words[];
  words[threadIdx.x * stride] = threadIdx.x;  // conflicts
  __syncthreads();
  y[threadIdx.x] = words[0];
}

__global__ void wide_lds(float4* y) {
  __shared__ float4 rows[64 * 4];
  for (int i = 0; i < 4; ++i) rows[i * 64 + threadIdx.x] = make_float4(i, threadIdx.x, 1, 2);
  __syncthreads();
  y[threadIdx.x] = rows[threadIdx.x * 4];
}

__global__ void matrix(const half4* x, float4v* y, int rounds) {
  float4v sum = {};
  const half4 a = x[threadIdx.x];
  for (int i = 0; i < rounds; ++i) sum = __builtin_amdgcn_mfma_f32_16x16x16f16(a, a, sum, 0, 0, 0);
  y[global_id()] = sum;
}

__global__ void quarter(const float* x, float* y, int rounds) {
  float value = x[global_id()];
  if (threadIdx.x % 4 == 0) {
    for (int i = 0; i < rounds; ++i) value = value * value + 0.1f;  // idle
  }
  y[global_id()] = value;
}

__global__ void histogram(const float* x, float* bins) {
  atomicAdd(bins + threadIdx.x % 8, x[global_id()]);  // contended
}

__global__ void local_array(const float* x, float* y, int pick) {
  float kept[200];
  for (int i = 0; i < 200; ++i) kept[(i * pick) % 200] = x[i];  // spills
  y[global_id()] = kept[threadIdx.x];
}

// Too long to be traced whole. Its rounds are no multiple of anything, and it has barriers.
__global__ void long_loops(const float* x, float* y, int outer, int inner) {
  float sum = 0;
  for (int row = 0; row < outer; ++row) {
    for (int i = threadIdx.x; i < inner; i += 64) sum = sum * 0.5f + x[row * 64 + i];
    __syncthreads();
  }
  y[threadIdx.x] = sum;
}

// Lanes skip different rounds, and the lanes of each round are still neighbours.
__global__ void guarded(const float* x, float* y, int rounds) {
  float sum = 0;
#pragma unroll 1
  for (int i = 0; i < rounds; ++i) {
    if (threadIdx.x != i) sum += x[i * 64 + threadIdx.x];
  }
  y[threadIdx.x] = sum;
}

__global__ void unfused(const float* x, float* y, int rounds) {
#pragma clang fp contract(off)
  float value = x[threadIdx.x];
  for (int i = 0; i < rounds; ++i) value = value * value + 0.1f;
  y[threadIdx.x] = value;
}

__global__ void tangent(const float* x, float* y) { y[threadIdx.x] = tanhf(x[threadIdx.x]); }

__global__ void lds_bins(const float* x, float* y) {
  __shared__ int bins[64];
  bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(bins + threadIdx.x % 2, int(x[threadIdx.x] * 100));
  __syncthreads();
  y[threadIdx.x] = bins[threadIdx.x];
}

__global__ void capped(const float* __restrict__ x, float* __restrict__ y) {
  float kept[192], sum = 0;
#pragma unroll
  for (int i = 0; i < 192; ++i) sum += kept[i] = x[i * 64 + threadIdx.x];
#pragma unroll
  for (int i = 0; i < 192; ++i) y[i * 64 + threadIdx.x] = kept[i] * sum;
}

torch::Tensor run(torch::Tensor input, std::vector<int64_t> strides) {
  auto output = torch::empty_like(input), other = torch::zeros_like(input);
  const float* x = input.data_ptr<float>();
  float* y = other.data_ptr<float>();
  plain<<<64, 256>>>(x, output.data_ptr<float>());
  columns<<<64, 256>>>(x, y);
  vectors<<<16, 256>>>((const float4*)x, (float4*)y);
  for (int stride : strides) strided_lds<<<1, 64, 256 * stride>>>(y, stride);
  wide_lds<<<1, 64>>>((float4*)y);
  matrix<<<3, 128>>>((const half4*)x, (float4v*)y, 10);
  quarter<<<1, 64>>>(x, y, 1000);
  histogram<<<64, 256>>>(x, y);
  local_array<<<1, 64>>>(x, y, 7);
  long_loops<<<1, 64>>>(x, y, 37, 64 * 203);
  guarded<<<1, 64>>>(x, y, 20);
  unfused<<<1, 64>>>(x, y, 100);
  tangent<<<1, 64>>>(x, y);
  lds_bins<<<1, 64>>>(x, y);
  capped<<<1, 64>>>(x, y);
  return output;
}
