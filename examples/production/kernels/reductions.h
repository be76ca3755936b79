// Sums and maxima across threads. Each shuffle names its width, so any wave of 32 or more will do.
#pragma once

#include <hip/hip_runtime.h>

constexpr int kLanes = 32;

struct Add {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

struct Larger {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

// Each thread gets the result for its `kWidth` neighbours.
template <int kWidth = kLanes, class T, class Operation>
__device__ T reduce_lanes(T value, Operation operation) {
  for (int distance = kWidth / 2; distance > 0; distance /= 2) {
    value = operation(value, __shfl_xor(value, distance, kWidth));
  }
  return value;
}

// Every thread must call it, and each gets the result.
template <int kThreads, class T, class Operation>
__device__ T reduce_workgroup(T value, Operation operation) {
  __shared__ T parts[kThreads / kLanes];
  value = reduce_lanes(value, operation);
  if (threadIdx.x % kLanes == 0) parts[threadIdx.x / kLanes] = value;
  __syncthreads();
  value = parts[0];
  for (int part = 1; part < kThreads / kLanes; ++part) value = operation(value, parts[part]);
  __syncthreads();  // The next call overwrites `parts`.
  return value;
}
