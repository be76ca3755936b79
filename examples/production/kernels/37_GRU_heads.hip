// A GRU with heads, in one launch. Each thread keeps its unit's unrounded h in a register.

#include <torch/extension.h>

#include "recurrence.h"

__global__ void __launch_bounds__(kMaxSize) gru_kernel(Layer layer) {
  float h = 0.f;
  recur<3>(layer, [&](const float* x, const float* back) {
    const float reset = sigmoid(x[0] + back[0]), update = sigmoid(x[1] + back[1]);
    h = update * h + (1.f - update) * tanhf(x[2] + reset * back[2]);
    return h;
  });
}

torch::Tensor run(torch::Tensor x, torch::Tensor recurrent, torch::Tensor bias) {
  const int batch = x.size(0), heads = x.size(2), size = x.size(4);
  auto out = torch::empty({batch, x.size(1), heads, size}, x.options());
  gru_kernel<<<dim3(heads, batch), size>>>(layer_of(x, recurrent, bias, out));
  return out;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
