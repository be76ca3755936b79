// A residual addition and RMSNorm, with a workgroup for each row.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

#include "formats.h"
#include "reductions.h"

constexpr int kThreads = 256;
constexpr float kEpsilon = 1e-5f;

__global__ void add_rms_norm(const Bf16* x, const Bf16* residual, const Bf16* weight, Bf16* y,
                             Bf16* total, int width) {
  const int64_t row = int64_t(blockIdx.x) * width;
  float squares = 0.f;
  for (int j = threadIdx.x; j < width; j += kThreads) {
    const float sum =
        round_to_bf16(__bfloat162float(x[row + j]) + __bfloat162float(residual[row + j]));
    total[row + j] = __float2bfloat16(sum);
    squares += sum * sum;
  }
  const float mean_square = reduce_workgroup<kThreads>(squares, Add()) / width;
  const float factor = rsqrtf(mean_square + kEpsilon);
  for (int j = threadIdx.x; j < width; j += kThreads) {
    const float normalised = __bfloat162float(total[row + j]) * factor;
    y[row + j] = __float2bfloat16(normalised * __bfloat162float(weight[j]));
  }
}

std::tuple<torch::Tensor, torch::Tensor> run(torch::Tensor x, torch::Tensor residual,
                                             torch::Tensor weight) {
  auto y = torch::empty_like(x), total = torch::empty_like(x);
  add_rms_norm<<<x.size(0), kThreads>>>(elements<Bf16>(x), elements<Bf16>(residual),
                                        elements<Bf16>(weight), elements<Bf16>(y),
                                        elements<Bf16>(total), x.size(1));
  return {y, total};
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
