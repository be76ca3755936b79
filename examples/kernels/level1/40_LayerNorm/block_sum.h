// A sum over a workgroup, at any wave width.
#pragma once

#include <hip/hip_runtime.h>

// All the threads of a workgroup of whole waves must call it. Each of them gets the sum.
template <class T>
__device__ T block_sum(T value) {
  constexpr int kMaxWaves = 32;  // 1024 threads in the narrowest waves.
  __shared__ T wave_sums[kMaxWaves];
  for (int offset = warpSize / 2; offset > 0; offset /= 2) value += __shfl_down(value, offset);
  if (threadIdx.x % warpSize == 0) wave_sums[threadIdx.x / warpSize] = value;
  __syncthreads();
  T sum = 0;
  for (int wave = 0; wave < blockDim.x / warpSize; ++wave) sum += wave_sums[wave];
  __syncthreads();  // A later call writes wave_sums again.
  return sum;
}
