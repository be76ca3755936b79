// RMSNorm and quantisation to fp8, with a workgroup for each row. One pass finds both the sum of
// squares and the peak, since normalising only rescales the row.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

#include "formats.h"
#include "reductions.h"

constexpr int kThreads = 256;
constexpr float kEpsilon = 1e-5f;

__global__ void rms_norm_quantise(Fp8 fp8, const Bf16* x, const Bf16* weight, uint8_t* codes,
                                  float* scales, int width) {
  const int64_t row = int64_t(blockIdx.x) * width;
  float squares = 0.f, peak = 0.f;
  for (int j = threadIdx.x; j < width; j += kThreads) {
    const float value = __bfloat162float(x[row + j]);
    squares += value * value;
    peak = fmaxf(peak, fabsf(value * __bfloat162float(weight[j])));
  }
  const float factor = rsqrtf(reduce_workgroup<kThreads>(squares, Add()) / width + kEpsilon);
  const float scale = fp8.scale_for(reduce_workgroup<kThreads>(peak, Larger()) * factor);
  if (threadIdx.x == 0) scales[blockIdx.x] = scale;
  for (int j = threadIdx.x; j < width; j += kThreads) {
    const float y = __bfloat162float(x[row + j]) * factor * __bfloat162float(weight[j]);
    codes[row + j] = fp8.encode(y / scale);
  }
}

std::tuple<torch::Tensor, torch::Tensor> run(torch::Tensor x, torch::Tensor weight) {
  const Fp8 fp8 = Fp8::of_this_card();
  const int tokens = x.size(0), width = x.size(1);
  auto codes = empty_beside(x, {tokens, width}, fp8.type());
  auto scales = empty_beside(x, {tokens, 1}, torch::kFloat32);
  rms_norm_quantise<<<tokens, kThreads>>>(fp8, elements<Bf16>(x), elements<Bf16>(weight),
                                          elements<uint8_t>(codes), elements<float>(scales), width);
  return {codes, scales};
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
