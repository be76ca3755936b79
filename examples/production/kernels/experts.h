// A mixture of gated MLPs, for activations and weights in any format.
//
// A slot is one of a token's choices, and is numbered token * top_k + choice. The slots are listed
// by expert, so that each of an expert's two products is an ordinary tiled one.
#pragma once

#include <hip/hip_runtime.h>
#include <torch/extension.h>

#include "formats.h"
#include "tiled_product.h"

constexpr int kSlotThreads = 256;

struct Routing {
  int* counts;  // [experts]
  int* slots;   // [experts, tokens], which is room enough as a token's experts are distinct.
  int tokens;
};

struct Bf16Rows {
  const Bf16* values;
  int depth;

  __device__ float operator()(int64_t row, int l) const {
    return __bfloat162float(values[row * depth + l]);
  }
};

struct Silu {
  __device__ float operator()(float gate) const { return gate / (1.f + expf(-gate)); }
};

__global__ void list_slots(const int* expert_ids, int slot_count, Routing routing) {
  const int slot = blockIdx.x * kSlotThreads + threadIdx.x;
  if (slot >= slot_count) return;
  const int expert = expert_ids[slot];
  routing.slots[expert * routing.tokens + atomicAdd(&routing.counts[expert], 1)] = slot;
}

// out[slot] = the slot's expert's weights @ input[slot / slots_per_row]. The rows of `weights` are
// those of all the experts, n for each.
template <class Input, class Weights>
__global__ __launch_bounds__(kTileThreads) void project(Routing routing, Input input,
                                                        int slots_per_row, Weights weights,
                                                        float* out, int n, int k) {
  const int expert = blockIdx.y, count = routing.counts[expert];
  const int* slots = routing.slots + expert * routing.tokens;
  for (int first = 0; first < count; first += kTile) {
    multiply_tile<float>(
        first, blockIdx.x * kTile, count, n, k,
        [&](int i, int l) { return input(slots[i] / slots_per_row, l); },
        [&](int j, int l) { return weights(int64_t(expert) * n + j, l); },
        [&](int i, int j, float sum) { out[int64_t(slots[i]) * n + j] = sum; });
  }
}

template <class Activation>
__global__ void activate(const float* gate_up, Activation activation, Bf16* hidden, int inner) {
  const int64_t slot = blockIdx.x;
  const float *gate = gate_up + slot * 2 * inner, *up = gate + inner;
  for (int j = threadIdx.x; j < inner; j += kSlotThreads) {
    hidden[slot * inner + j] = __float2bfloat16(activation(gate[j]) * up[j]);
  }
}

__global__ void combine(const float* y, const float* route_weights, Bf16* out, int top_k,
                        int width) {
  const int64_t token = blockIdx.x;
  for (int j = threadIdx.x; j < width; j += kSlotThreads) {
    float sum = 0.f;
    for (int64_t slot = token * top_k; slot < (token + 1) * top_k; ++slot) {
      sum += route_weights[slot] * y[slot * width + j];
    }
    out[token * width + j] = __float2bfloat16(sum);
  }
}

// `x`, `gate_up` and `down` each give the float at (row, l).
template <class Input, class Weights, class Activation>
torch::Tensor mix_experts(Input x, Weights gate_up, Weights down, Activation activation,
                          const torch::Tensor& expert_ids, const torch::Tensor& route_weights,
                          int experts, int width, int inner) {
  const int tokens = expert_ids.size(0), top_k = expert_ids.size(1), slots = tokens * top_k;
  auto counts = torch::zeros({experts}, expert_ids.options());
  auto lists = empty_beside(expert_ids, {experts, tokens}, torch::kInt32);
  auto projected = empty_beside(expert_ids, {slots, 2 * inner}, torch::kFloat32);
  auto hidden = empty_beside(expert_ids, {slots, inner}, torch::kBFloat16);
  auto y = empty_beside(expert_ids, {slots, width}, torch::kFloat32);
  auto out = empty_beside(expert_ids, {tokens, width}, torch::kBFloat16);
  const Routing routing{elements<int>(counts), elements<int>(lists), tokens};

  list_slots<<<ceil_div(slots, kSlotThreads), kSlotThreads>>>(elements<int>(expert_ids), slots,
                                                              routing);
  project<<<dim3(ceil_div(2 * inner, kTile), experts), kTileThreads>>>(
      routing, x, top_k, gate_up, elements<float>(projected), 2 * inner, width);
  activate<<<slots, kSlotThreads>>>(elements<float>(projected), activation, elements<Bf16>(hidden),
                                    inner);
  project<<<dim3(ceil_div(width, kTile), experts), kTileThreads>>>(
      routing, Bf16Rows{elements<Bf16>(hidden), inner}, 1, down, elements<float>(y), width, inner);
  combine<<<tokens, kSlotThreads>>>(elements<float>(y), elements<float>(route_weights),
                                    elements<Bf16>(out), top_k, width);
  return out;
}
