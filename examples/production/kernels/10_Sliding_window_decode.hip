// Decoding with a sliding window: a workgroup for each query head reads only the window's pages.

#include <torch/extension.h>

#include "one_query.h"

constexpr int kHeadDim = 256;
constexpr int kHeadPacks = kHeadDim / kPack;
constexpr int kPageSize = 16;

__global__ void window_kernel(const Pack* q, const Pack* cache, const int* page_table,
                              const int* lengths, Pack* out, int kv_heads, int table_width,
                              int window) {
  const int head = blockIdx.x, heads = gridDim.x, sequence = blockIdx.y;
  const int kv_head = head / (heads / kv_heads), length = lengths[sequence];
  const int first = length > window ? length - window : 0;
  const int half_page = kPageSize * kv_heads * kHeadPacks;
  const auto key_of = [=](int j) {
    const int token = first + j;
    const int64_t page = page_table[sequence * table_width + token / kPageSize];
    return cache + page * 2 * half_page + (token % kPageSize * kv_heads + kv_head) * kHeadPacks;
  };
  const int row = (sequence * heads + head) * kHeadPacks;
  attend_once<kHeadDim>(q + row, out + row, length - first, key_of,
                        [=](int j) { return key_of(j) + half_page; });
}

torch::Tensor run(torch::Tensor q, torch::Tensor cache, torch::Tensor page_table,
                  torch::Tensor lengths, int64_t window) {
  TORCH_CHECK(window <= kMaxTokens, "the window is too long");
  auto out = torch::empty_like(q);
  window_kernel<<<dim3(q.size(1), q.size(0)), kThreads>>>(
      elements<Pack>(q), elements<Pack>(cache), page_table.data_ptr<int>(), lengths.data_ptr<int>(),
      elements<Pack>(out), cache.size(3), page_table.size(1), window);
  return out;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
