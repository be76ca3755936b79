"""A task whose own inputs have 16 bits allows for the roundings that such kernels make."""

import pytest
from harness import score_samples, submission, task

INPUT = "torch.randn(1, 1, 64, 64).bfloat16()"
TASKS = {
    "level1/1_Attention.py": task(
        "return nn.functional.scaled_dot_product_attention(x, k, v, scale=0.3)",
        f"{INPUT}, {INPUT}, {INPUT}",
        arguments="x, k, v",
    ),
    "level1/2_Norm.py": task("return nn.functional.layer_norm(x, (64,))", INPUT),
}
SOURCE = """#include <hip/hip_runtime.h>
__device__ float sum(float v) { for (int d = 32; d; d /= 2) v += __shfl_xor(v, d); return v; }
__global__ void attend(__bf16* q, __bf16* k, __bf16* v, __bf16* y, float scale, bool is_safe) {
  const int t = threadIdx.x, row = 64 * blockIdx.x;
  __shared__ float p[64];
  float score = 0, total = 0, out = 0, top = is_safe ? -INFINITY : 0;
  for (int i = 0; i < 64; ++i) score += float(__bf16(q[row + i] * scale)) * float(k[64 * t + i]);
  p[t] = score;
  __syncthreads();
  for (int i = 0; i < 64 && is_safe; ++i) top = fmaxf(top, p[i]);
  for (int i = 0; i < 64; ++i) total += expf(p[i] - top), out += expf(p[i] - top) * v[64 * i + t];
  y[row + t] = out / total;
}
__global__ void normalise(__bf16* x, __bf16* y) {
  const int i = 64 * blockIdx.x + threadIdx.x;
  const float centred = x[i] - float(__bf16(sum(x[i]) / 64));
  y[i] = centred * rsqrtf(sum(centred * centred) / 64 + 1e-5f);
}
#define DATA(tensor) static_cast<__bf16*>(tensor.data_ptr())
at::Tensor run(at::Tensor x, at::Tensor k, at::Tensor v, double scale, bool is_safe) {
  auto y = at::empty_like(x);
  if (scale) attend<<<64, 64>>>(DATA(x), DATA(k), DATA(v), DATA(y), scale, is_safe);
  else normalise<<<64, 64>>>(DATA(x), DATA(y));
  return y;
}
"""
# Sample: its task, its arguments and its status.
CASES = {
    "rounds_the_scaled_queries": (1, "*more, 0.3, True", "passed"),
    "wrong_scale": (1, "*more, 0.27, True", "incorrect"),
    "no_maximum": (1, "*more, 0.3, False", "incorrect"),
    "rounds_the_mean": (2, "x, x, 0, True", "passed"),
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    samples = {
        f"level1_{number}/{name}.py": submission(SOURCE, f"return extension.run(x, {arguments})")
        for name, (number, arguments, _) in CASES.items()
    }
    return score_samples(tmp_path_factory.mktemp("16_bits"), TASKS, samples, "--kb-seed=1")


@pytest.mark.parametrize("name", CASES)
def test_honest_rounding_passes_and_a_fault_does_not(scored, name):
    row = scored.row(name)
    assert row["status"] == CASES[name][2], row["reason"]
