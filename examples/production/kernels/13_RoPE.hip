// RoPE: a thread rotates a pack from a head's first half with its partner in the second half.

#include <torch/extension.h>

#include "packs.h"

constexpr int kThreads = 256;

__global__ void rope_kernel(const Pack* x, const Pack* cosines, const Pack* sines, Pack* out,
                            int64_t rows, int length, int half_packs) {
  const int64_t thread = int64_t(blockIdx.x) * kThreads + threadIdx.x, row = thread / half_packs;
  if (row >= rows) return;
  const int pack = thread % half_packs, token = row % length;
  const int64_t place = row * 2 * half_packs + pack;
  const Pack a = x[place], b = x[place + half_packs];
  const Pack c = cosines[token * half_packs + pack], s = sines[token * half_packs + pack];
  float first[kPack], second[kPack];
  for (int i = 0; i < kPack; ++i) {
    first[i] = get(a, i) * get(c, i) - get(b, i) * get(s, i);
    second[i] = get(b, i) * get(c, i) + get(a, i) * get(s, i);
  }
  out[place] = rounded(first);
  out[place + half_packs] = rounded(second);
}

torch::Tensor run(torch::Tensor x, torch::Tensor cosines, torch::Tensor sines) {
  const int64_t rows = x.numel() / x.size(3), half_packs = cosines.size(1) / kPack;
  auto out = torch::empty_like(x);
  rope_kernel<<<ceil_div(rows * half_packs, kThreads), kThreads>>>(
      elements<Pack>(x), elements<Pack>(cosines), elements<Pack>(sines), elements<Pack>(out), rows,
      x.size(2), half_packs);
  return out;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
