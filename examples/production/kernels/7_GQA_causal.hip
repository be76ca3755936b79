// Causal attention: a workgroup takes 64 queries of one head, and stops at the diagonal's tile.

#include <torch/extension.h>

#include "attention_tiles.h"

__global__ void __launch_bounds__(256)
    attention_kernel(Pack* q, Pack* k, Pack* v, Pack* out, int length, int heads, int kv_heads) {
  const int start = blockIdx.x * kTile, head = blockIdx.y, sequence = blockIdx.z;
  const int kv_head = head / (heads / kv_heads);
  attend(head_of(q, sequence, head, length, heads), head_of(k, sequence, kv_head, length, kv_heads),
         head_of(v, sequence, kv_head, length, kv_heads),
         head_of(out, sequence, head, length, heads), start, start + kTile,
         [](int query, int key) { return key <= query; });
}

torch::Tensor run(torch::Tensor q, torch::Tensor k, torch::Tensor v) {
  const int batch = q.size(0), length = q.size(1), heads = q.size(2);
  auto out = torch::empty_like(q);
  const dim3 grid(ceil_div(length, kTile), heads, batch);
  attention_kernel<<<grid, dim3(kSide, kSide)>>>(elements<Pack>(q), elements<Pack>(k),
                                                 elements<Pack>(v), elements<Pack>(out), length,
                                                 heads, k.size(2));
  return out;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
