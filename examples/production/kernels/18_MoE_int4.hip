// A mixture of experts with int4 weights. experts.h groups the tokens by expert and runs the two
// products, and this file decodes the weights.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

#include "experts.h"
#include "formats.h"

constexpr int kGroup = 32, kZeroPoint = 8;

struct Int4Rows {
  Int4Rows(const torch::Tensor& packed, const torch::Tensor& scales)
      : packed(elements<uint8_t>(packed)),
        scales(elements<Bf16>(scales)),
        depth(2 * packed.size(-1)) {}

  __device__ float operator()(int64_t row, int l) const {
    const int64_t index = row * depth + l;
    const int level = int(nibble_at(packed, index)) - kZeroPoint;
    return round_to_bf16(level * __bfloat162float(scales[index / kGroup]));
  }

  const uint8_t* packed;
  const Bf16* scales;
  int depth;
};

torch::Tensor run(torch::Tensor x, torch::Tensor gate_up, torch::Tensor gate_up_scales,
                  torch::Tensor down, torch::Tensor down_scales, torch::Tensor expert_ids,
                  torch::Tensor route_weights) {
  const int experts = down.size(0), width = down.size(1), inner = 2 * down.size(2);
  return mix_experts(Bf16Rows{elements<Bf16>(x), width}, Int4Rows(gate_up, gate_up_scales),
                     Int4Rows(down, down_scales), Silu(), expert_ids, route_weights, experts, width,
                     inner);
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
