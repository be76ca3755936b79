// Quantisation to fp8 in two launches. The first finds a peak for each workgroup, and in the second
// every workgroup takes the largest of those.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

#include "formats.h"
#include "reductions.h"

constexpr int kThreads = 256, kPerThread = 8;

__global__ void find_peaks(const Bf16* x, float* peaks, int64_t count) {
  float peak = 0.f;
  for (int64_t i = blockIdx.x * kThreads + threadIdx.x; i < count; i += gridDim.x * kThreads) {
    peak = fmaxf(peak, fabsf(__bfloat162float(x[i])));
  }
  peak = reduce_workgroup<kThreads>(peak, Larger());
  if (threadIdx.x == 0) peaks[blockIdx.x] = peak;
}

__global__ void quantise(Fp8 fp8, const Bf16* x, const float* peaks, uint8_t* codes,
                         float* scale_out, int64_t count) {
  const float peak = threadIdx.x < gridDim.x ? peaks[threadIdx.x] : 0.f;
  const float scale = fp8.scale_for(reduce_workgroup<kThreads>(peak, Larger()));
  if (blockIdx.x == 0 && threadIdx.x == 0) *scale_out = scale;
  for (int64_t i = blockIdx.x * kThreads + threadIdx.x; i < count; i += gridDim.x * kThreads) {
    codes[i] = fp8.encode(__bfloat162float(x[i]) / scale);
  }
}

std::tuple<torch::Tensor, torch::Tensor> run(torch::Tensor x) {
  const Fp8 fp8 = Fp8::of_this_card();
  const int64_t count = x.numel();
  // The second launch has a thread for each peak.
  const int workgroups = std::min<int>(ceil_div(count, kThreads * kPerThread), kThreads);
  auto peaks = empty_beside(x, {workgroups}, torch::kFloat32);
  auto codes = empty_beside(x, x.sizes(), fp8.type());
  auto scale = empty_beside(x, {1}, torch::kFloat32);
  find_peaks<<<workgroups, kThreads>>>(elements<Bf16>(x), elements<float>(peaks), count);
  quantise<<<workgroups, kThreads>>>(fp8, elements<Bf16>(x), elements<float>(peaks),
                                     elements<uint8_t>(codes), elements<float>(scale), count);
  return {codes, scale};
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
