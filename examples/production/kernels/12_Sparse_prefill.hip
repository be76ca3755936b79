// Sparse attention. A workgroup takes 8 heads of one query, which share each latent that it reads.

#include <torch/extension.h>

#include "packs.h"
#include "reductions.h"

constexpr int kHeadPacks = 512 / kPack;
constexpr int kThreads = kHeadPacks;
constexpr int kHeads = 8;
constexpr int kTeam = kThreads / kHeads;  // Of one head, in the softmax.
constexpr int kMaxTopK = 512;
constexpr float kScoreScale = 0.04419417382415922f;  // 1 / sqrt(512)

__global__ void sparse_kernel(const Pack* q, const Pack* latents, const int* indices, Pack* out,
                              int top_k) {
  __shared__ float weights[kMaxTopK][kHeads], totals[kHeads];
  const int64_t start = (int64_t(blockIdx.y) * gridDim.x + blockIdx.x) * kHeads * kHeadPacks;
  q += start;
  out += start;
  indices += blockIdx.y * top_k;

  for (int j = threadIdx.x; j < top_k; j += kThreads) {
    const bool is_chosen = indices[j] >= 0;
    const Pack* key = latents + (is_chosen ? indices[j] : 0) * kHeadPacks;
    float scores[kHeads] = {};
    for (int i = 0; i < kHeadPacks; ++i) {
      const Pack pack = key[i];
      for (int h = 0; h < kHeads; ++h) scores[h] = add_dot(scores[h], q[h * kHeadPacks + i], pack);
    }
    for (int h = 0; h < kHeads; ++h) weights[j][h] = is_chosen ? scores[h] : -INFINITY;
  }
  __syncthreads();

  const int head = threadIdx.x / kTeam, lane = threadIdx.x % kTeam;
  float peak = -INFINITY, total = 0.f;
  for (int j = lane; j < top_k; j += kTeam) peak = fmaxf(peak, weights[j][head]);
  peak = reduce_lanes<kTeam>(peak, Larger{});
  for (int j = lane; j < top_k; j += kTeam) {
    weights[j][head] = expf((weights[j][head] - peak) * kScoreScale);
    total += weights[j][head];
  }
  total = reduce_lanes<kTeam>(total, Add{});
  if (lane == 0) totals[head] = total;
  __syncthreads();

  float sums[kHeads][kPack] = {};
  for (int j = 0; j < top_k && indices[j] >= 0; ++j) {
    const Pack value = latents[indices[j] * kHeadPacks + threadIdx.x];
    for (int h = 0; h < kHeads; ++h) add_scaled(sums[h], weights[j][h], value);
  }
  for (int h = 0; h < kHeads; ++h) {
    out[h * kHeadPacks + threadIdx.x] = rounded(sums[h], 1.f / totals[h]);
  }
}

torch::Tensor run(torch::Tensor q, torch::Tensor latents, torch::Tensor indices) {
  TORCH_CHECK(indices.size(1) <= kMaxTopK, "top_k is too large");
  auto out = torch::empty_like(q);
  sparse_kernel<<<dim3(q.size(1) / kHeads, q.size(0)), kThreads>>>(
      elements<Pack>(q), elements<Pack>(latents), indices.data_ptr<int>(), elements<Pack>(out),
      indices.size(1));
  return out;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
