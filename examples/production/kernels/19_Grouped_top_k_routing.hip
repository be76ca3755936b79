// A router with a workgroup for each token and a thread for each expert. A value's place in the
// order is the number of values that beat it, so nothing has to be sorted.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

#include "formats.h"

constexpr int kMostExperts = 256, kGroups = 8, kKeptGroups = 4, kTopK = 8;
constexpr float kRouteScale = 2.5f;

// It stops counting at `limit`. Of equal values, the earlier one wins.
__device__ int rank_of(int own, const float* values, int count, int limit) {
  const float value = values[own];
  int rank = 0;
  for (int other = 0; other < count && rank < limit; ++other) {
    rank += values[other] > value || (values[other] == value && other < own);
  }
  return rank;
}

__device__ float sum_of_largest_two(const float* values, int count) {
  float first = -INFINITY, second = -INFINITY;
  for (int i = 0; i < count; ++i) {
    second = fmaxf(second, fminf(first, values[i]));
    first = fmaxf(first, values[i]);
  }
  return first + second;
}

__global__ void route(const Bf16* logits, const float* bias, float* weights, int* expert_ids) {
  __shared__ float biased[kMostExperts], merits[kGroups], picked[kTopK];
  const int64_t token = blockIdx.x;
  const int expert = threadIdx.x, experts = blockDim.x, group_size = experts / kGroups;
  const float score = 1.f / (1.f + expf(-__bfloat162float(logits[token * experts + expert])));
  biased[expert] = score + bias[expert];
  __syncthreads();
  if (expert < kGroups)
    merits[expert] = sum_of_largest_two(&biased[expert * group_size], group_size);
  __syncthreads();
  const bool is_kept = rank_of(expert / group_size, merits, kGroups, kKeptGroups) < kKeptGroups;
  if (!is_kept) biased[expert] = -INFINITY;
  __syncthreads();
  const int rank = is_kept ? rank_of(expert, biased, experts, kTopK) : kTopK;
  if (rank < kTopK) picked[rank] = score;
  __syncthreads();
  if (rank >= kTopK) return;
  float total = 0.f;
  for (int i = 0; i < kTopK; ++i) total += picked[i];
  weights[token * kTopK + rank] = kRouteScale * picked[rank] / (total + 1e-20f);
  expert_ids[token * kTopK + rank] = expert;
}

std::tuple<torch::Tensor, torch::Tensor> run(torch::Tensor logits, torch::Tensor bias) {
  const int tokens = logits.size(0), experts = logits.size(1);
  TORCH_CHECK(experts <= kMostExperts, "needs at most 256 experts");
  auto weights = empty_beside(logits, {tokens, kTopK}, torch::kFloat32);
  auto expert_ids = empty_beside(logits, {tokens, kTopK}, torch::kInt32);
  route<<<tokens, experts>>>(elements<Bf16>(logits), elements<float>(bias),
                             elements<float>(weights), elements<int>(expert_ids));
  return {weights, expert_ids};
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
