// Cross entropy and its gradient, with a workgroup for each row. The first pass over the row finds
// its maximum and its sum of exponentials together, and the second writes the gradient.

#include <torch/extension.h>

#include "packs.h"
#include "reductions.h"

constexpr int kThreads = 256;

__global__ void cross_entropy_kernel(const Pack* logits, const int64_t* targets,
                                     const float* grad_loss, float* loss, Pack* grad_logits,
                                     int packs) {
  const int row = blockIdx.x, target = targets[row];
  logits += int64_t(row) * packs;
  grad_logits += int64_t(row) * packs;

  float own_peak = -INFINITY, own_total = 0.f;
  for (int pack = threadIdx.x; pack < packs; pack += kThreads) {
    const Pack values = logits[pack];
    const float earlier = own_peak;
    for (int i = 0; i < kPack; ++i) own_peak = fmaxf(own_peak, get(values, i));
    own_total *= expf(earlier - own_peak);
    for (int i = 0; i < kPack; ++i) own_total += expf(get(values, i) - own_peak);
  }
  const float peak = reduce_workgroup<kThreads>(own_peak, Larger{});
  const float total = reduce_workgroup<kThreads>(own_total * expf(own_peak - peak), Add{});
  if (threadIdx.x == 0)
    loss[row] = peak - get(logits[target / kPack], target % kPack) + logf(total);

  for (int pack = threadIdx.x; pack < packs; pack += kThreads) {
    const Pack values = logits[pack];
    float grads[kPack];
    for (int i = 0; i < kPack; ++i) {
      grads[i] = expf(get(values, i) - peak) / total - (pack * kPack + i == target ? 1.f : 0.f);
    }
    grad_logits[pack] = rounded(grads, grad_loss[row]);
  }
}

std::vector<torch::Tensor> run(torch::Tensor logits, torch::Tensor targets,
                               torch::Tensor grad_loss) {
  auto loss = torch::empty_like(grad_loss), grad_logits = torch::empty_like(logits);
  cross_entropy_kernel<<<logits.size(0), kThreads>>>(
      elements<Pack>(logits), targets.data_ptr<int64_t>(), grad_loss.data_ptr<float>(),
      loss.data_ptr<float>(), elements<Pack>(grad_logits), logits.size(1) / kPack);
  return {loss, grad_logits};
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
