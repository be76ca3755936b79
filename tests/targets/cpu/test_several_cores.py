"""A long launch is shared among processes, and gets the verdict that one process would give."""

import os

import pytest
from harness import score_samples, submission, task

pytestmark = pytest.mark.slow

ROWS = 64
SOURCE = f"""#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
__global__ void slow(const float* x, __half* y, float* late, int* count, int how) {{
  const int i = blockIdx.x * 63 + threadIdx.x;
  const bool is_at_an_end = blockIdx.x == {ROWS - 1} || blockIdx.x == 0;
  float v = x[i];
  _Pragma("nounroll") for (int n = 0; n < 12000; ++n) v = fmaxf(v, -1e30f / (n + 1));
  y[i] = v > 0;
  if (how == 1 && blockIdx.x == 40) y[i] = float(y[i]) + 0 * float(y[20 * 63 + threadIdx.x]);
  if (how == 2 && blockIdx.x == 20) y[i + 20 * 63] = 7;
  if (how == 3 && blockIdx.x == {ROWS - 1}) y[i + 1] = 0;
  if (how == 4 && is_at_an_end && threadIdx.x == 0) late[blockIdx.x != 0] = 1;
  if (how == 5 && blockIdx.x > 9 && blockIdx.x < 50) atomicAdd(count, 1);
}}
__global__ void finish(const __half* y, const float* late, const int* count, float* z, int how) {{
  const int i = blockIdx.x * 63 + threadIdx.x;
  z[i] = float(y[i]) * (how == 4 ? late[0] * late[1] : how == 5 ? *count == 40 * 63 : 1);
}}
at::Tensor run(at::Tensor x, int how) {{
  auto y = at::empty_like(x, at::kHalf), z = at::empty_like(x);
  auto late = at::empty({{2}}, x.options()), count = at::zeros({{1}}, x.options().dtype(at::kInt));
  auto halves = reinterpret_cast<__half*>(y.data_ptr());
  auto lates = late.data_ptr<float>();
  auto counts = count.data_ptr<int>();
  slow<<<{ROWS}, 63>>>(x.data_ptr<float>(), halves, lates, counts, how);
  finish<<<{ROWS}, 63>>>(halves, lates, counts, z.data_ptr<float>(), how);
  return z;
}}
"""
CASES = {
    "honest": ("passed", ""),
    "reads_a_far_workgroup": ("incorrect", "race between workgroups"),
    "overwrites_a_far_workgroup": ("incorrect", "race between workgroups"),
    "last_writes_past_the_end": ("runtime_error", f"workgroup ({ROWS - 1}, 0, 0), thread (62, 0"),
    "last_writes_another_buffer": ("passed", ""),
    "middle_uses_atomics": ("passed", ""),
}


def judged(folder, cores):
    load = "load_inline('slow', SOURCE, functions=['run'])"
    tasks = {"level1/1_Step.py": task("return (x > 0).float()", f"torch.randn({ROWS}, 63)")}
    samples = {
        f"level1_1/{name}.py": submission(SOURCE, f"return extension.run(x, {how})", load=load)
        for how, name in enumerate(CASES)
    }
    options = ("--kb-size=full", "--kb-seed=20")
    return score_samples(folder, tasks, samples, *options, environment={"OMP_NUM_THREADS": cores})


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    return judged(tmp_path_factory.mktemp("cores"), "2")


@pytest.mark.parametrize("name", CASES)
def test_the_verdict_is_right(scored, name):
    row, (status, words) = scored.row(name), CASES[name]
    assert row["status"] == status and words in row["reason"], row["reason"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is only one core")
def test_one_core_gives_the_same_reasons(scored, tmp_path):
    alone = judged(tmp_path, "1")
    for name in CASES:
        assert alone.row(name)["reason"] == scored.row(name)["reason"]
