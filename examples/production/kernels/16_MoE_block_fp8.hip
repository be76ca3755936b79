// A mixture of block-scaled fp8 experts. experts.h groups the tokens by expert and runs the two
// products, and this file decodes their operands.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

#include "experts.h"
#include "formats.h"

constexpr int kBlock = 128;

// A scale covers kBlock values in each of kBlockRows rows.
template <int kBlockRows>
struct ScaledRows {
  ScaledRows(const torch::Tensor& codes, const torch::Tensor& scales)
      : fp8(Fp8::of(codes)),
        codes(elements<uint8_t>(codes)),
        scales(elements<float>(scales)),
        depth(codes.size(-1)) {}

  __device__ float operator()(int64_t row, int l) const {
    const float scale = scales[row / kBlockRows * (depth / kBlock) + l / kBlock];
    return fp8.decode(codes[row * depth + l]) * scale;
  }

  Fp8 fp8;
  const uint8_t* codes;
  const float* scales;
  int depth;
};

torch::Tensor run(torch::Tensor x, torch::Tensor x_scales, torch::Tensor gate_up,
                  torch::Tensor gate_up_scales, torch::Tensor down, torch::Tensor down_scales,
                  torch::Tensor expert_ids, torch::Tensor route_weights) {
  const int experts = down.size(0), width = down.size(1), inner = down.size(2);
  return mix_experts(ScaledRows<1>(x, x_scales), ScaledRows<kBlock>(gate_up, gate_up_scales),
                     ScaledRows<kBlock>(down, down_scales), Silu(), expert_ids, route_weights,
                     experts, width, inner);
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
