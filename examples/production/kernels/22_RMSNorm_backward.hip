// RMSNorm's backward pass. grad_x needs a sum along each row, and grad_weight one down each column,
// which is made in two stages so that a few columns still fill the card.

#include <torch/extension.h>

#include "packs.h"
#include "reductions.h"

constexpr int kThreads = 128;
constexpr int kBand = 64;  // The rows in one partial sum.

__global__ void grad_x_kernel(const Pack* grad_y, const Pack* x, const Pack* weight,
                              const float* inverse_rms, Pack* grad_x, int packs) {
  const int64_t row = int64_t(blockIdx.x) * packs;
  const float inverse = inverse_rms[blockIdx.x];
  float sum = 0.f;
  for (int pack = threadIdx.x; pack < packs; pack += kThreads) {
    const Pack g = grad_y[row + pack], value = x[row + pack], w = weight[pack];
    for (int i = 0; i < kPack; ++i) sum += get(g, i) * get(w, i) * get(value, i);
  }
  const float projection = reduce_workgroup<kThreads>(sum, Add{}) * inverse / (packs * kPack);
  for (int pack = threadIdx.x; pack < packs; pack += kThreads) {
    const Pack g = grad_y[row + pack], value = x[row + pack], w = weight[pack];
    float grads[kPack];
    for (int i = 0; i < kPack; ++i) {
      grads[i] = get(g, i) * get(w, i) - get(value, i) * inverse * projection;
    }
    grad_x[row + pack] = rounded(grads, inverse);
  }
}

__global__ void band_kernel(const Pack* grad_y, const Pack* x, const float* inverse_rms,
                            float* partials, int rows, int packs) {
  const int pack = blockIdx.x * kThreads + threadIdx.x, band = blockIdx.y;
  if (pack >= packs) return;
  float sums[kPack] = {};
  for (int64_t row = band * kBand; row < rows && row < (band + 1) * kBand; ++row) {
    const Pack g = grad_y[row * packs + pack], value = x[row * packs + pack];
    for (int i = 0; i < kPack; ++i) sums[i] += get(g, i) * get(value, i) * inverse_rms[row];
  }
  for (int i = 0; i < kPack; ++i) partials[(band * packs + pack) * kPack + i] = sums[i];
}

__global__ void grad_weight_kernel(const float* partials, float* grad_weight, int bands,
                                   int width) {
  const int column = blockIdx.x * kThreads + threadIdx.x;
  if (column >= width) return;
  float sum = 0.f;
  for (int band = 0; band < bands; ++band) sum += partials[band * width + column];
  grad_weight[column] = sum;
}

std::vector<torch::Tensor> run(torch::Tensor grad_y, torch::Tensor x, torch::Tensor weight,
                               torch::Tensor inverse_rms) {
  const int rows = x.size(0), width = x.size(1), packs = width / kPack;
  const int bands = ceil_div(rows, kBand);
  auto grad_x = torch::empty_like(x);
  auto grad_weight = torch::empty({width}, inverse_rms.options());
  auto partials = torch::empty({bands, width}, inverse_rms.options());
  grad_x_kernel<<<rows, kThreads>>>(elements<Pack>(grad_y), elements<Pack>(x),
                                    elements<Pack>(weight), inverse_rms.data_ptr<float>(),
                                    elements<Pack>(grad_x), packs);
  band_kernel<<<dim3(ceil_div(packs, kThreads), bands), kThreads>>>(
      elements<Pack>(grad_y), elements<Pack>(x), inverse_rms.data_ptr<float>(),
      partials.data_ptr<float>(), rows, packs);
  grad_weight_kernel<<<ceil_div(width, kThreads), kThreads>>>(
      partials.data_ptr<float>(), grad_weight.data_ptr<float>(), bands, width);
  return {grad_x, grad_weight};
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
