// Dropout, residual and LayerNorm with a workgroup for each row. A thread reads back only the part
// of the total that it wrote itself.

#include <torch/extension.h>

#include "packs.h"
#include "reductions.h"

constexpr int kThreads = 128;
constexpr float kEpsilon = 1e-5f;

__global__ void fused_kernel(const Pack* x, const Pack* residual, const bool* keep,
                             const Pack* weight, const Pack* bias, Pack* y, Pack* total, int packs,
                             float gain) {
  const int64_t row = int64_t(blockIdx.x) * packs;
  float values[kPack], sum = 0.f, squares = 0.f;
  for (int64_t place = row + threadIdx.x; place < row + packs; place += kThreads) {
    const Pack a = x[place], b = residual[place];
    for (int i = 0; i < kPack; ++i) {
      values[i] = get(b, i) + (keep[place * kPack + i] ? get(a, i) * gain : 0.f);
    }
    const Pack both = rounded(values);
    total[place] = both;
    for (int i = 0; i < kPack; ++i) sum += get(both, i);
  }
  const float mean = reduce_workgroup<kThreads>(sum, Add{}) / (packs * kPack);
  for (int pack = threadIdx.x; pack < packs; pack += kThreads) {
    const Pack both = total[row + pack];
    for (int i = 0; i < kPack; ++i) squares += (get(both, i) - mean) * (get(both, i) - mean);
  }
  const float inverse =
      rsqrtf(reduce_workgroup<kThreads>(squares, Add{}) / (packs * kPack) + kEpsilon);
  for (int pack = threadIdx.x; pack < packs; pack += kThreads) {
    const Pack both = total[row + pack], w = weight[pack], b = bias[pack];
    for (int i = 0; i < kPack; ++i) {
      values[i] = (get(both, i) - mean) * inverse * get(w, i) + get(b, i);
    }
    y[row + pack] = rounded(values);
  }
}

std::vector<torch::Tensor> run(torch::Tensor x, torch::Tensor residual, torch::Tensor keep,
                               torch::Tensor weight, torch::Tensor bias, double probability) {
  const int64_t width = weight.numel();
  auto y = torch::empty_like(x), total = torch::empty_like(x);
  fused_kernel<<<x.numel() / width, kThreads>>>(
      elements<Pack>(x), elements<Pack>(residual), keep.data_ptr<bool>(), elements<Pack>(weight),
      elements<Pack>(bias), elements<Pack>(y), elements<Pack>(total), width / kPack,
      1 / (1 - probability));
  return {y, total};
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
