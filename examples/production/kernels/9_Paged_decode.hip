// Paged decoding with a workgroup for each query head of each sequence.

#include <torch/extension.h>

#include "one_query.h"

constexpr int kHeadDim = 128;
constexpr int kHeadPacks = kHeadDim / kPack;
constexpr int kPageSize = 16;

__global__ void decode_kernel(const Pack* q, const Pack* key_cache, const Pack* value_cache,
                              const int* page_table, const int* lengths, Pack* out, int kv_heads,
                              int table_width) {
  const int head = blockIdx.x, heads = gridDim.x, sequence = blockIdx.y;
  const int kv_head = head / (heads / kv_heads), length = lengths[sequence];
  const int* pages = page_table + sequence * table_width;
  const auto place_of = [=](int token) {
    const int64_t slot = int64_t(pages[token / kPageSize]) * kPageSize + token % kPageSize;
    return (slot * kv_heads + kv_head) * kHeadPacks;
  };
  const int row = (sequence * heads + head) * kHeadPacks;
  attend_once<kHeadDim>(
      q + row, out + row, length, [=](int j) { return key_cache + place_of(j); },
      [=](int j) { return value_cache + place_of(j); });
}

torch::Tensor run(torch::Tensor q, torch::Tensor key_cache, torch::Tensor value_cache,
                  torch::Tensor page_table, torch::Tensor lengths) {
  TORCH_CHECK(page_table.size(1) * kPageSize <= kMaxTokens, "the context is too long");
  auto out = torch::empty_like(q);
  decode_kernel<<<dim3(q.size(1), q.size(0)), kThreads>>>(
      elements<Pack>(q), elements<Pack>(key_cache), elements<Pack>(value_cache),
      page_table.data_ptr<int>(), lengths.data_ptr<int>(), elements<Pack>(out), key_cache.size(2),
      page_table.size(1));
  return out;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
