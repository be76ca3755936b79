// A gated activation and quantisation to fp8. 32 lanes keep one block of 128 in their registers.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

#include "formats.h"
#include "reductions.h"

constexpr int kThreads = 256, kBlock = 128, kPerLane = kBlock / kLanes;

__global__ void silu_multiply_quantise(Fp8 fp8, const Bf16* x, uint8_t* codes, float* scales,
                                       int64_t blocks, int inner) {
  const int64_t block = (int64_t(blockIdx.x) * kThreads + threadIdx.x) / kLanes;
  if (block >= blocks) return;
  const int lane = threadIdx.x % kLanes;
  const int64_t first = block * kBlock + lane * kPerLane;
  const Bf16 *gates = x + first / inner * 2 * inner + first % inner, *ups = gates + inner;
  float y[kPerLane], peak = 0.f;
  for (int i = 0; i < kPerLane; ++i) {
    const float gate = __bfloat162float(gates[i]);
    y[i] = gate / (1.f + expf(-gate)) * __bfloat162float(ups[i]);
    peak = fmaxf(peak, fabsf(y[i]));
  }
  const float scale = fp8.scale_for(reduce_lanes(peak, Larger()));
  if (lane == 0) scales[block] = scale;
  for (int i = 0; i < kPerLane; ++i) codes[first + i] = fp8.encode(y[i] / scale);
}

std::tuple<torch::Tensor, torch::Tensor> run(torch::Tensor x) {
  const Fp8 fp8 = Fp8::of_this_card();
  const int tokens = x.size(0), inner = x.size(1) / 2;
  auto codes = empty_beside(x, {tokens, inner}, fp8.type());
  auto scales = empty_beside(x, {tokens, inner / kBlock}, torch::kFloat32);
  silu_multiply_quantise<<<ceil_div(scales.numel(), kThreads / kLanes), kThreads>>>(
      fp8, elements<Bf16>(x), elements<uint8_t>(codes), elements<float>(scales), scales.numel(),
      inner);
  return {codes, scales};
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
