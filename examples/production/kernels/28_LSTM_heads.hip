// An LSTM with heads, in one launch. Each thread keeps its unit's cell in a register.

#include <torch/extension.h>

#include "recurrence.h"

__global__ void __launch_bounds__(kMaxSize) lstm_kernel(Layer layer) {
  float c = 0.f;
  recur<4>(layer, [&](const float* x, const float* back) {
    const float i = x[0] + back[0], f = x[1] + back[1], z = x[2] + back[2], o = x[3] + back[3];
    c = sigmoid(f) * c + sigmoid(i) * tanhf(z);
    return sigmoid(o) * tanhf(c);
  });
}

torch::Tensor run(torch::Tensor x, torch::Tensor recurrent, torch::Tensor bias) {
  const int batch = x.size(0), heads = x.size(2), size = x.size(4);
  auto out = torch::empty({batch, x.size(1), heads, size}, x.options());
  lstm_kernel<<<dim3(heads, batch), size>>>(layer_of(x, recurrent, bias, out));
  return out;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
