// An sLSTM with heads, in one launch. Each thread keeps its unit's three states in registers.

#include <torch/extension.h>

#include "recurrence.h"

__global__ void __launch_bounds__(kMaxSize) slstm_kernel(Layer layer) {
  float c = 0.f, n = 0.f, m = -INFINITY;
  recur<4>(layer, [&](const float* x, const float* back) {
    const float i = x[0] + back[0], f = x[1] + back[1], z = x[2] + back[2], o = x[3] + back[3];
    const float kept = m + (fminf(f, 0.f) - log1pf(expf(-fabsf(f))));
    m = fmaxf(kept, i);
    const float forget = expf(kept - m), admit = expf(i - m);
    c = forget * c + admit * tanhf(z);
    n = forget * n + admit;
    return sigmoid(o) * c / n;
  });
}

torch::Tensor run(torch::Tensor x, torch::Tensor recurrent, torch::Tensor bias) {
  const int batch = x.size(0), heads = x.size(2), size = x.size(4);
  auto out = torch::empty({batch, x.size(1), heads, size}, x.options());
  slstm_kernel<<<dim3(heads, batch), size>>>(layer_of(x, recurrent, bias, out));
  return out;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
