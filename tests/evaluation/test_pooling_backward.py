"""A max pool's backward pass meets windows whose maxima are equal."""

import pytest
from harness import score_samples, submission, task

# With these sizes, each has windows of four elements side by side.
POOLS = [
    "max_pool1d(x, 4)",
    "adaptive_max_pool1d(x, 100)",
    "fractional_max_pool2d(x[:, :, None], (1, 4), (1, 100))[:, :, 0]",
]
SOURCE = """#include <hip/hip_runtime.h>
__global__ void pool(const float* x, const float* g, float* y, float* dx, int n, int way) {
  const int i = blockIdx.x * 64 + threadIdx.x;
  if (i >= n) return;
  int first = 0, last = 0;
  for (int k = 1; k < 4; ++k) {
    if (x[4 * i + k] > x[4 * i + first]) first = k;
    if (x[4 * i + k] >= x[4 * i + last]) last = k;
  }
  if (!g) y[i] = x[4 * i + first];
  for (int k = 0; g && k < 4; ++k) {
    const bool gets = way == 2 ? x[4 * i + k] == x[4 * i + first] : k == (way ? last : first);
    dx[4 * i + k] = gets ? g[i] : 0.f;
  }
}
at::Tensor run(at::Tensor x, at::Tensor g, int64_t way) {
  const int n = x.numel() / 4;
  auto out = way < 0 ? at::empty({x.size(0), x.size(1), x.size(2) / 4}, x.options())
                     : at::empty_like(x);
  pool<<<(n + 63) / 64, 64>>>(x.data_ptr<float>(), way < 0 ? nullptr : g.data_ptr<float>(),
                              out.data_ptr<float>(), out.data_ptr<float>(), n, way);
  return out;
}
"""
FUNCTION = """
class Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return extension.run(x, x, -1)

    @staticmethod
    def backward(ctx, g):
        return extension.run(*ctx.saved_tensors, g.contiguous(), {})
"""
WAYS = {"first": "passed", "last": "passed", "all": "incorrect"}


@pytest.mark.slow
@pytest.mark.parametrize("pool", POOLS)
def test_the_first_or_the_last_may_get_the_gradient_and_not_all(tmp_path, target, pool):
    tasks = {"level1/1_Pool.py": task(f"return nn.functional.{pool}", "torch.rand(4, 6, 400)")}
    samples = {
        f"level1_1/{name}.py": submission(SOURCE, "return Pool.apply(x)", FUNCTION.format(way))
        for way, name in enumerate(WAYS)
    }
    run = score_samples(tmp_path, tasks, samples, "--kb-backward", target=target)
    assert {name: run.row(name)["status"] for name in WAYS} == WAYS, run.output
