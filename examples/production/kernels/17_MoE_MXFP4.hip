// A mixture of MXFP4 experts. experts.h groups the tokens by expert and runs the two products, and
// this file decodes their operands. The shared expert is simply one that every token chooses.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

#include "experts.h"
#include "formats.h"

constexpr int kBlock = 32;

struct Mxfp4Rows {
  Mxfp4Rows(const torch::Tensor& packed, const torch::Tensor& scales)
      : packed(elements<uint8_t>(packed)),
        scales(elements<uint8_t>(scales)),
        depth(2 * packed.size(-1)) {}

  __device__ float operator()(int64_t row, int l) const {
    const float scale = decode_e8m0(scales[row * (depth / kBlock) + l / kBlock]);
    return decode_e2m1(nibble_at(packed, row * depth + l)) * scale;
  }

  const uint8_t* packed;
  const uint8_t* scales;
  int depth;
};

torch::Tensor run(torch::Tensor x, torch::Tensor x_scales, torch::Tensor gate_up,
                  torch::Tensor gate_up_scales, torch::Tensor down, torch::Tensor down_scales,
                  torch::Tensor expert_ids, torch::Tensor route_weights) {
  const int experts = down.size(0), width = down.size(1), inner = 2 * down.size(2);
  return mix_experts(Mxfp4Rows(x, x_scales), Mxfp4Rows(gate_up, gate_up_scales),
                     Mxfp4Rows(down, down_scales), Silu(), expert_ids, route_weights, experts,
                     width, inner);
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
