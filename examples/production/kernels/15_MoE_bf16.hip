// A mixture of bf16 experts. experts.h groups the tokens by expert and runs the two products.

#include <hip/hip_runtime.h>
#include <torch/extension.h>

#include "experts.h"
#include "formats.h"

struct Gelu {
  __device__ float operator()(float gate) const {
    constexpr float kRootOfTwoOverPi = 0.7978845608f;
    const float argument = kRootOfTwoOverPi * (gate + 0.044715f * gate * gate * gate);
    return 0.5f * gate * (1.f + tanhf(argument));
  }
};

torch::Tensor run(torch::Tensor x, torch::Tensor gate_up, torch::Tensor down,
                  torch::Tensor expert_ids, torch::Tensor route_weights) {
  const int experts = down.size(0), width = down.size(1), inner = down.size(2);
  return mix_experts(Bf16Rows{elements<Bf16>(x), width}, Bf16Rows{elements<Bf16>(gate_up), width},
                     Bf16Rows{elements<Bf16>(down), inner}, Gelu(), expert_ids, route_weights,
                     experts, width, inner);
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
