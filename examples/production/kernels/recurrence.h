// A recurrent layer with heads. A workgroup takes one head of one sequence through all the steps,
// with a thread for each unit.
#pragma once

#include "formats.h"

constexpr int kMaxSize = 768;

struct Layer {
  const Bf16 *x, *recurrent, *bias;
  Bf16* out;
  int steps;
};

inline Layer layer_of(const torch::Tensor& x, const torch::Tensor& recurrent,
                      const torch::Tensor& bias, const torch::Tensor& out) {
  const auto of = elements<Bf16>;
  return {of(x), of(recurrent), of(bias), of(out), int(x.size(1))};
}

__device__ inline float sigmoid(float x) { return 1.f / (1.f + expf(-x)); }

// The grid is (heads, batch). cell(x, back) gives the unit's next h from its gates' two parts: the
// input's, and the bias plus the recurrent sum.
template <int kGates, class Cell>
__device__ void recur(Layer layer, Cell cell) {
  __shared__ float h[kMaxSize];
  const int head = blockIdx.x, heads = gridDim.x, unit = threadIdx.x, size = blockDim.x;
  const Bf16* weights = layer.recurrent + head * size * kGates * size + unit;
  h[unit] = 0.f;
  for (int step = 0; step < layer.steps; ++step) {
    const int64_t row = (int64_t(blockIdx.y) * layer.steps + step) * heads + head;
    float x[kGates], back[kGates];
    for (int g = 0; g < kGates; ++g) {
      x[g] = __bfloat162float(layer.x[(row * kGates + g) * size + unit]);
      back[g] = __bfloat162float(layer.bias[(head * kGates + g) * size + unit]);
    }
    __syncthreads();
#pragma unroll 4
    for (int j = 0; j < size; ++j) {
      for (int g = 0; g < kGates; ++g) {
        back[g] += h[j] * __bfloat162float(weights[(j * kGates + g) * size]);
      }
    }
    __syncthreads();
    const Bf16 next = __float2bfloat16(cell(x, back));
    layer.out[row * size + unit] = next;
    h[unit] = __bfloat162float(next);
  }
}
