"""A whole submitter: it tries elementwise formulas until the judge accepts one.

pip install ./examples/submitter
pytest --kb-submitter=guess -k "19_ReLU or 22_Tanh"
"""

from collections.abc import Iterator
from dataclasses import dataclass

import kernelbench_amd as kb

FORMULAS = ("tanhf(v)", "fmaxf(v, 0.f)", "1.f / (1.f + expf(-v))")
SUBMISSION = """#include <hip/hip_runtime.h>
#include <torch/extension.h>

__global__ void guess_kernel(const float* x, float* y, int64_t n) {
  const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const float v = x[i];
  y[i] = FORMULA;
}

torch::Tensor run(torch::Tensor x) {
  auto y = torch::empty_like(x);
  const int64_t n = x.numel();
  guess_kernel<<<(n + 255) / 256, 256>>>(x.data_ptr<float>(), y.data_ptr<float>(), n);
  return y;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
"""


@dataclass
class Guess:
    tries: int = len(FORMULAS)
    """Each field is an option, as in --kb-option=tries=2."""

    def submit(self, job: kb.Job) -> Iterator[str]:
        for formula in FORMULAS[: self.tries]:
            source = SUBMISSION.replace("FORMULA", formula)
            if job.evaluate(source).status == kb.Status.PASSED:
                yield source
                return
        raise kb.Declined("no formula fits")
